tests_libsupport_la_SOURCES += tests/warp/random_warp.c tests/warp/random_warp.h

warp_tests = tests/warp/warp tests/warp/device tests/warp/device_gpu
check_PROGRAMS += $(warp_tests)
TESTS += $(warp_tests)

tests_warp_warp_LDADD = $(test_libs)
tests_warp_device_LDADD = $(emulated_test_libs)
tests_warp_device_gpu_SOURCES = tests/warp/device.c
tests_warp_device_gpu_CPPFLAGS = $(AM_CPPFLAGS) -DON_GPU
tests_warp_device_gpu_LDADD = $(test_libs)
