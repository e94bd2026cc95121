// C = alpha A B + beta C, where only the lower half of the symmetric A is read.

#define M 1000
#define N 1200

void symm(double alpha, double beta, double C[M][N], double A[M][M],
          double B[M][N]) {
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) {
      double left = 0;
      for (int k = 0; k < i; k++) {
        left += A[i][k] * B[k][j];
        C[k][j] += alpha * A[i][k] * B[i][j];
      }
      C[i][j] = beta * C[i][j] + alpha * (left + A[i][i] * B[i][j]);
    }
}
