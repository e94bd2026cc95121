// G = (A B) (C D), by way of E and F.

#define M 800
#define N 900
#define K 1000
#define L 1100
#define P 1200

static void multiply(int rows, int columns, int depth,
                     double out[rows][columns], double left[rows][depth],
                     double right[depth][columns]) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      out[i][j] = 0;
      for (int k = 0; k < depth; k++)
        out[i][j] += left[i][k] * right[k][j];
    }
}

void three_mm(double E[M][N], double A[M][K], double B[K][N], double F[N][L],
              double C[N][P], double D[P][L], double G[M][L]) {
  multiply(M, N, K, E, A, B);
  multiply(N, L, P, F, C, D);
  multiply(M, L, N, G, E, F);
}
