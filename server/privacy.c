#include "server/privacy.h"

const char *const lm_reveal_names[] = {[LM_REVEAL_LABEL] = "label",
                                       [LM_REVEAL_MACRO] = "macro",
                                       [LM_REVEAL_EXTRA] = "extra",
                                       [LM_REVEAL_TEXT] = "text",
                                       NULL};

lm_reveal lm_reveal_of_associated(const char *name)
{
    if (strcmp(name, "label") == 0) {
        return LM_REVEAL_LABEL;
    }
    return strcmp(name, "macro") == 0 ? LM_REVEAL_MACRO : LM_REVEAL_EXTRA;
}
