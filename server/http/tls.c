#include "server/http/tls.h"

#include <errno.h>

static bool load(const char *setting, const char *path, gnutls_datum_t *text, lm_error *error)
{
    if (!path) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "TLS needs %s as well", setting);
    }
    return gnutls_load_file(path, text) == 0 ||
           lm_fail(error, LM_ERROR_IO, "%s: %.160s: %s", setting, path, strerror(errno));
}

/* libmicrohttpd would only say that it could not start. */
static bool check_pair(const lm_tls *tls, lm_error *error)
{
    gnutls_certificate_credentials_t credentials;
    int status = gnutls_certificate_allocate_credentials(&credentials);
    if (status == 0) {
        status = gnutls_certificate_set_x509_key_mem(credentials, &tls->certificate, &tls->key,
                                                     GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(credentials);
    }
    return status >= 0 ||
           lm_fail(error, LM_ERROR_ARGUMENT,
                   "tls_certificate and tls_key must be a matching pair of PEM files with no "
                   "password: %s",
                   gnutls_strerror(status));
}

bool lm_tls_load(lm_tls *tls, const lm_settings *settings, lm_error *error)
{
    return (!settings->tls_certificate && !settings->tls_key) ||
           (load("tls_certificate", settings->tls_certificate, &tls->certificate, error) &&
            load("tls_key", settings->tls_key, &tls->key, error) && check_pair(tls, error));
}

void lm_tls_free(lm_tls *tls)
{
    if (tls->key.data) {
        gnutls_memset(tls->key.data, 0, tls->key.size);
    }
    gnutls_free(tls->key.data);
    gnutls_free(tls->certificate.data);
}
