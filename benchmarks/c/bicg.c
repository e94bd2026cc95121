// The two products of a biconjugate gradient step: q = A p and s = A^T r.

#define M 2100
#define N 1900

void bicg(double A[M][N], double p[N], double q[M], double r[M], double s[N]) {
  for (int j = 0; j < N; j++)
    s[j] = 0;
  for (int i = 0; i < M; i++) {
    q[i] = 0;
    for (int j = 0; j < N; j++) {
      q[i] += A[i][j] * p[j];
      s[j] += A[i][j] * r[i];
    }
  }
}
