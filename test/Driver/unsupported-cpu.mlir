// REQUIRES: x86_64

// No processor has both AVX-512 and XOP, which implies FMA4 and SSE4a.
// RUN: rm -rf %t && split-file %s %t
// RUN: sed 's/^cpu: .*/&\nfeatures: +xop/' %S/../../lib/Machine/Builtin/x86-64-v4.yaml > %t/chimera.yaml
// RUN: not mdhc run %t/one.mlir --target %t/chimera.yaml 2>&1 | FileCheck %s --check-prefix=JIT
// JIT: error: cannot run code for machine {{.*}} the host lacks {{avx|xop|fma4|sse4a}}

// RUN: not mdhc run %t/one.mlir --target aarch64 2>&1 | FileCheck %s --check-prefix=FOREIGN
// FOREIGN: error: cannot run code for machine 'aarch64' here: it is aarch64

// RUN: mdhc compile %t/one.mlir --target %t/chimera.yaml -o %t/libone.so
// RUN: %cc %t/caller.c %t/libone.so -Wl,-rpath,%t -o %t/caller
// RUN: %t/caller | FileCheck %s --check-prefix=LIBRARY
// LIBRARY: this CPU lacks {{avx|xop|fma4|sse4a}}

//--- one.mlir
func.func @main() -> f32 {
  %one = arith.constant 1.0 : f32
  return %one : f32
}

//--- caller.c
#include "libone.h"
#include <stdio.h>

int main(void) {
  float one;
  one_error error;
  if (one_run(&one, NULL, 0, &error) != ONE_UNSUPPORTED_CPU)
    return 1;
  puts(error.message);
}
