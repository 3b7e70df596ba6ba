check_PROGRAMS += tests/base/budget
TESTS += tests/base/budget
tests_base_budget_LDADD = $(test_libs)
