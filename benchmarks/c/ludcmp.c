// Solves A x = b: factors A = L U in place, then solves L y = b and U x = y.

#define N 2000

void ludcmp(double A[N][N], double b[N], double x[N], double y[N]) {
  double rest;
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < i; j++) {
      rest = A[i][j];
      for (int k = 0; k < j; k++)
        rest -= A[i][k] * A[k][j];
      A[i][j] = rest / A[j][j];
    }
    for (int j = i; j < N; j++) {
      rest = A[i][j];
      for (int k = 0; k < i; k++)
        rest -= A[i][k] * A[k][j];
      A[i][j] = rest;
    }
  }
  for (int i = 0; i < N; i++) {
    rest = b[i];
    for (int j = 0; j < i; j++)
      rest -= A[i][j] * y[j];
    y[i] = rest;
  }
  for (int i = N - 1; i >= 0; i--) {
    rest = y[i];
    for (int j = i + 1; j < N; j++)
      rest -= A[i][j] * x[j];
    x[i] = rest / A[i][i];
  }
}
