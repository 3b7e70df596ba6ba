# LAMELLA_CUDA: finds nvcc and the static runtime, and sets the conditional HAVE_CUDA.
# The probe links a real launch with the C compiler and never runs it: build machines have no GPU.
AC_DEFUN([LAMELLA_CUDA], [
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [build the CUDA backend (default: if nvcc works)])],
  [], [with_cuda=auto])
AC_ARG_VAR([NVCC], [CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [CUDA compiler flags, the GPU architectures among them])

AS_CASE([$with_cuda],
  [no], [NVCC=],
  [yes|auto], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])],
  [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])

# Machine code for Turing, Ampere and Hopper; PTX for whatever is newer.
: ${NVCCFLAGS="-O3 -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -gencode arch=compute_90,code=compute_90"}
# libtool adds -fPIC, which nvcc must forward. Without the -fno- flags a launch needs libstdc++.
CUDA_HOST_FLAGS="-forward-unknown-to-host-compiler -fvisibility=hidden -fno-exceptions -fno-threadsafe-statics"

have_cuda=no
AS_IF([test -n "$NVCC"], [
  AC_MSG_CHECKING([whether $NVCC builds a kernel that links from C])
  cat >conftest.cu <<'PROBE'
__global__ void probe(int *out) { *out = 1; }
int main(void) { probe<<<1, 1>>>(0); return 0; }
PROBE
  # Only nvcc knows where its libraries are: the one on PATH is often a wrapper outside the toolkit.
  CUDA_LIBS="$($NVCC --dryrun conftest.cu 2>&1 | sed -n 's/^#\$ LIBRARIES= *//p' | tr -d '"')"
  CUDA_LIBS="$CUDA_LIBS -lcudart_static -ldl -lrt -lpthread"
  AS_IF([$NVCC $CUDA_HOST_FLAGS $NVCCFLAGS -c conftest.cu -o conftest.o >&AS_MESSAGE_LOG_FD 2>&1 &&
         $CC $CFLAGS $LDFLAGS conftest.o $CUDA_LIBS -o conftest >&AS_MESSAGE_LOG_FD 2>&1],
    [have_cuda=yes])
  rm -f conftest.cu conftest.o conftest
  AC_MSG_RESULT([$have_cuda])])

AS_IF([test $have_cuda = no && test "$with_cuda" != no && test "$with_cuda" != auto],
  [AC_MSG_ERROR([CUDA was asked for, but no working nvcc was found; see config.log])],
  [test $have_cuda = no && test -n "$NVCC"],
  [AC_MSG_WARN([$NVCC does not work, so this build decodes on the CPU; see config.log])])
AC_SUBST([CUDA_HOST_FLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test $have_cuda = yes])
])
