// y = alpha A x + beta B x.

#define N 1300

void gesummv(double alpha, double beta, double A[N][N], double B[N][N],
             double x[N], double y[N]) {
  for (int i = 0; i < N; i++) {
    double ax = 0, bx = 0;
    for (int j = 0; j < N; j++) {
      ax += A[i][j] * x[j];
      bx += B[i][j] * x[j];
    }
    y[i] = alpha * ax + beta * bx;
  }
}
