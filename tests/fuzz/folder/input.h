/* An input is a folder: for each file, the mark, a line with its name, and its bytes. */
#ifndef LM_TESTS_FUZZ_FOLDER_INPUT_H
#define LM_TESTS_FUZZ_FOLDER_INPUT_H

#define FILE_MARK "\n>>> "

#endif
