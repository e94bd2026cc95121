// D = alpha A B C + beta D, by way of AB.

#define M 800
#define N 900
#define K 1100
#define L 1200

void two_mm(double alpha, double beta, double AB[M][N], double A[M][K],
            double B[K][N], double C[N][L], double D[M][L]) {
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) {
      AB[i][j] = 0;
      for (int k = 0; k < K; k++)
        AB[i][j] += alpha * A[i][k] * B[k][j];
    }
  for (int i = 0; i < M; i++)
    for (int l = 0; l < L; l++) {
      D[i][l] *= beta;
      for (int j = 0; j < N; j++)
        D[i][l] += AB[i][j] * C[j][l];
    }
}
