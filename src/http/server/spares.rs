//! The blocks of a server's last exchange. The next one mostly has the same header names and texts of about
//! the same lengths, so it takes these in place of some forty allocations.

use core::cell::Cell;

use crate::http::{HeaderList, Request};
use crate::mem::Shared;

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
    /// The spare request. Its client's address and its target are old ones until they are replaced.
    #[inline]
    pub(super) fn request(&self) -> Option<Shared<Request>> {
        self.request.take().map(Shared::revive)
    }

    /// Takes what is worth keeping of a request that has been freed.
    #[inline]
    pub(super) fn keep(&self, mut request: Shared<Request>) {
        if request.headers_size.get() <= MAX_HEAD_SIZE {
            refill(&self.input, &request.input_headers);
            refill(&self.output, &request.output_headers);
            if Request::renew(&mut request) {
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
