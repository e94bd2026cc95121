// The lower half of C = alpha (A B^T + B A^T) + beta C.

#define N 1200
#define K 1000

void syr2k(double alpha, double beta, double C[N][N], double A[N][K],
           double B[N][K]) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j <= i; j++)
      C[i][j] *= beta;
    for (int k = 0; k < K; k++)
      for (int j = 0; j <= i; j++)
        C[i][j] += alpha * A[i][k] * B[j][k] + alpha * B[i][k] * A[j][k];
  }
}
