//! The blocks of a server's last exchange. The next one mostly has the same header names and texts of about
//! the same lengths, so it takes these in place of some forty allocations.

use core::cell::Cell;

use crate::http::{HeaderList, Request};
use crate::mem::{NoMemory, Shared};

/// Each new header looks through the spare ones.
const MAX_ENTRIES: usize = 32;
/// An idle server keeps the blocks, so the size that a client chose is bounded.
const MAX_HEAD_SIZE: usize = 8192;

#[derive(Default)]
pub struct Spares {
    request: Cell<Option<Shared<Request>>>,
    pub input: HeaderList,
    pub output: HeaderList,
}

impl Spares {
    /// A request for a client at `host`. Its target may be an old one until it gets its first line.
    #[inline]
    pub(super) fn request_from(&self, host: &[u8]) -> Result<Shared<Request>, NoMemory> {
        let request = match self.request.take() {
            Some(spare) => spare.revive(),
            None => Request::new(None)?,
        };
        request.remote_host.assign(host).inspect_err(|_| request.free())?;
        Ok(request)
    }

    /// Takes what is worth keeping of a request that has been freed.
    #[inline]
    pub(super) fn keep(&self, mut request: Shared<Request>) {
        if request.headers_size.get() <= MAX_HEAD_SIZE {
            refill(&self.input, &request.input_headers);
            refill(&self.output, &request.output_headers);
            if Shared::get_mut(&mut request).is_some_and(Request::renew) {
                self.request.set(Some(request));
            }
        }
    }
}

#[inline]
fn refill(spares: &HeaderList, used: &HeaderList) {
    if used.len() <= MAX_ENTRIES {
        spares.clear();
        spares.take_all_of(used);
    }
}
