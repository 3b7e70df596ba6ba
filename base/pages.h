#ifndef LM_BASE_PAGES_H
#define LM_BASE_PAGES_H

/* Asks that the calling thread's heap, in which `block` lies, grow by huge pages. It is advice,
 * and costs one system call for each heap. */
void lm_prefer_huge_pages(const void *block);

#endif
