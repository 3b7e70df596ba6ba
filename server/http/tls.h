/* The certificate and key that the server presents. */
#ifndef LM_SERVER_HTTP_TLS_H
#define LM_SERVER_HTTP_TLS_H

#include "server/settings/settings.h"

#include <gnutls/gnutls.h>

/* TLS 1.2 and later (RFC 8996). */
#define LM_TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

/* PEM text; NULL data without TLS. */
typedef struct {
    gnutls_datum_t certificate, key;
} lm_tls;

/* Reads the configured files, and checks that they belong together. `tls` starts zeroed, and is
 * freed whether or not this succeeds. */
bool lm_tls_load(lm_tls *tls, const lm_settings *settings, lm_error *error);
void lm_tls_free(lm_tls *tls);

#endif
