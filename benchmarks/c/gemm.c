// C = alpha A B + beta C.

#define M 1000
#define N 1100
#define K 1200

void gemm(double alpha, double beta, double C[M][N], double A[M][K],
          double B[K][N]) {
  for (int i = 0; i < M; i++) {
    for (int j = 0; j < N; j++)
      C[i][j] *= beta;
    for (int k = 0; k < K; k++)
      for (int j = 0; j < N; j++)
        C[i][j] += alpha * A[i][k] * B[k][j];
  }
}
