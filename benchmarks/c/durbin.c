// Solves the Yule-Walker equations T y = -r, where the Toeplitz matrix T has
// ones on its diagonal and r beside it.

#define N 2000

void durbin(double r[N], double y[N]) {
  double next[N];
  double reflection = -r[0], error = 1;
  y[0] = reflection;
  for (int k = 1; k < N; k++) {
    error *= 1 - reflection * reflection;
    double residual = r[k];
    for (int i = 0; i < k; i++)
      residual += r[k - 1 - i] * y[i];
    reflection = -residual / error;
    for (int i = 0; i < k; i++)
      next[i] = y[i] + reflection * y[k - 1 - i];
    for (int i = 0; i < k; i++)
      y[i] = next[i];
    y[k] = reflection;
  }
}
