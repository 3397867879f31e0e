//! The alert that ends a session.

use core::ffi::c_int;

use super::{SSL_ERROR_WANT_WRITE, Ssl};

const SSL_SENT_SHUTDOWN: c_int = 1;
const SSL_WRITING: c_int = 2;

impl Ssl {
    /// Sends `close_notify` unless the program has, and waits for no answer. Returns false if it has to be called again.
    pub(crate) fn send_close_notify(&self) -> bool {
        let (api, ssl) = (self.api.get(), self.as_ptr());
        // SAFETY: the object is live.
        let outcome = self.guarded_write(|| unsafe {
            let has_left =
                (api.SSL_get_shutdown)(ssl) & SSL_SENT_SHUTDOWN != 0 && (api.SSL_want)(ssl) != SSL_WRITING;
            if has_left || self.is_in_handshake() {
                return true;
            }
            (api.ERR_clear_error)();
            let result = (api.SSL_shutdown)(ssl);
            let waits = result < 0 && (api.SSL_get_error)(ssl, result) == SSL_ERROR_WANT_WRITE;
            (api.ERR_clear_error)();
            if !waits {
                // Else a client would offer to resume the session, which servers that check certificates
                // and set no session id context answer with an error.
                (api.SSL_set_shutdown)(ssl, (api.SSL_get_shutdown)(ssl) & !SSL_SENT_SHUTDOWN);
            }
            !waits
        });
        outcome.unwrap_or(true)
    }
}
