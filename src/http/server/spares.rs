//! The blocks of a server's last exchanges. The next one mostly has the same header names and texts of about
//! the same lengths, so it takes these in place of some forty allocations.

use core::cell::Cell;

use crate::http::{HeaderList, Request};
use crate::mem::cell::{lend, push};
use crate::mem::{Shared, Vec};

/// Each new header looks through the spare ones.
const MAX_ENTRIES: usize = 32;
/// An idle server keeps the blocks, so the size that a client chose is bounded.
const MAX_HEAD_SIZE: usize = 8192;
/// The requests of one iteration end together, when their replies have been written.
const MAX_EXCHANGES: usize = 128;

struct Exchange {
    request: Shared<Request>,
    input: HeaderList,
    output: HeaderList,
}

#[derive(Default)]
pub struct Spares {
    exchanges: Cell<Vec<Exchange>>,
    /// The fields of the exchange whose request was taken last.
    pub input: HeaderList,
    pub output: HeaderList,
}

impl Spares {
    /// A spare request. Its client's address and its target are old ones until they are replaced.
    #[inline]
    pub(super) fn request(&self) -> Option<Shared<Request>> {
        let exchange = lend(&self.exchanges, Vec::pop)?;
        for (spares, used) in [(&self.input, &exchange.input), (&self.output, &exchange.output)] {
            spares.clear();
            spares.take_all_of(used);
        }
        Some(exchange.request.revive())
    }

    /// Takes what is worth keeping of a request that has been freed.
    #[inline]
    pub(super) fn keep(&self, mut request: Shared<Request>) {
        let is_full = lend(&self.exchanges, |exchanges| exchanges.len() >= MAX_EXCHANGES);
        if is_full || request.headers_size.get() > MAX_HEAD_SIZE {
            return;
        }
        let (input, output) = (take_if_short(&request.input_headers), take_if_short(&request.output_headers));
        if Request::renew(&mut request) {
            let _ = push(&self.exchanges, Exchange { request, input, output });
        }
    }
}

#[inline]
fn take_if_short(used: &HeaderList) -> HeaderList {
    let taken = HeaderList::new();
    if used.len() <= MAX_ENTRIES {
        taken.take_all_of(used);
    }
    taken
}
