cuda_tests = tests/cuda/batch tests/cuda/batch_gpu tests/cuda/checkasm tests/cuda/checkasm_gpu
check_PROGRAMS += $(cuda_tests)
TESTS += $(cuda_tests)

tests_cuda_checkasm_SOURCES = tests/cuda/checkasm.c tests/cuda/device.h
tests_cuda_checkasm_LDADD = $(emulated_test_libs)
tests_cuda_checkasm_gpu_SOURCES = $(tests_cuda_checkasm_SOURCES)
tests_cuda_checkasm_gpu_CPPFLAGS = $(AM_CPPFLAGS) -DON_GPU
tests_cuda_checkasm_gpu_LDADD = $(test_libs)

tests_cuda_batch_SOURCES = tests/cuda/batch.c tests/cuda/device.h
tests_cuda_batch_LDADD = $(emulated_test_libs)
tests_cuda_batch_gpu_SOURCES = $(tests_cuda_batch_SOURCES)
tests_cuda_batch_gpu_CPPFLAGS = $(AM_CPPFLAGS) -DON_GPU
tests_cuda_batch_gpu_LDADD = $(test_libs)
