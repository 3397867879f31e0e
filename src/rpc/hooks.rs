//! The hooks of a service or a pool, and the calls that they have paused.

use core::cell::Cell;
use core::ffi::c_int;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::layout::{Hook, opaque};
use crate::http::Request;
use crate::http::layout::Held;
use crate::mem::cell::lend;
use crate::mem::{AddressMap, CellVec, NoMemory, Shared};

/// Never zero, and higher for each later hook.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd)]
pub struct HookId(pub usize);

static NEXT_ID: AtomicUsize = AtomicUsize::new(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Service,
    Pool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Input,
    Output,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Terminate,
    Continue,
    Pause,
}

impl From<c_int> for Verdict {
    fn from(result: c_int) -> Self {
        match result {
            0 => Self::Continue,
            1 => Self::Pause,
            _ => Self::Terminate,
        }
    }
}

/// The first field of both owners, since the program passes either as a `void *`.
pub struct Hooks {
    pub side: Side,
    hooks: CellVec<(HookId, Direction, Hook)>,
    /// By address, the calls that are in a hook (false) or paused by one (true).
    held: Cell<AddressMap<bool>>,
    closed: Cell<bool>,
}

impl Hooks {
    pub(super) fn new(side: Side) -> Self {
        Self { side, hooks: CellVec::new(), held: Cell::default(), closed: Cell::new(false) }
    }

    pub fn add(&self, direction: Direction, hook: Hook) -> Result<HookId, NoMemory> {
        self.hooks.reserve(1)?;
        let id = HookId(NEXT_ID.fetch_add(1, Relaxed));
        self.hooks.push_reserved((id, direction, hook));
        Ok(id)
    }

    pub fn remove(&self, direction: Direction, id: HookId) -> bool {
        let found = self.hooks.iter().position(|(other, way, _)| (other, way) == (id, direction));
        let Some(index) = found else { return false };
        (index + 1..self.hooks.len()).for_each(|later| self.hooks.set(later - 1, self.hooks.at(later)));
        self.hooks.pop().is_some()
    }

    /// Whether a call at `address` was paused. It no longer is.
    pub fn unpause(&self, address: usize) -> bool {
        lend(&self.held, |held| {
            held.get_mut(address).is_some_and(|paused| *paused) && held.remove(address).is_some()
        })
    }

    /// Once its owner is freed, no call gets past the hooks: it would miss what they do to it.
    pub(super) fn close(&self) {
        self.closed.set(true);
        self.hooks.truncate(0);
        self.held.take();
    }

    pub(super) fn are_closed(&self) -> bool {
        self.closed.get()
    }

    fn hold(&self, address: usize) -> Result<(), NoMemory> {
        AddressMap::insert(|work| lend(&self.held, work), address, false)
    }

    /// Runs hooks in the order they were added, until one has another verdict than to continue. After a
    /// pause, `paused_by` makes the next run go on behind that hook.
    pub(super) fn run<C>(
        &self,
        direction: Direction,
        call: &Shared<C>,
        request: &Shared<Request>,
        body: &Held,
        paused_by: &Cell<HookId>,
    ) -> Verdict {
        let address = call.as_ptr().addr();
        // The place is taken first, because a pause cannot be refused.
        if !self.hooks.is_empty() && self.hold(address).is_err() {
            return Verdict::Terminate;
        }
        let (mut verdict, mut last) = (Verdict::Continue, paused_by.take());
        // A hook may add and remove hooks, so the next is looked up afresh.
        while verdict == Verdict::Continue
            && let Some((id, _, hook)) = self.hooks.iter().find(|&(id, way, _)| id > last && way == direction)
        {
            (verdict, last) = (hook.call(opaque(call), request, body).into(), id);
        }
        if verdict == Verdict::Pause {
            paused_by.set(last);
        }
        lend(&self.held, |held| match held.get_mut(address) {
            Some(paused) if verdict == Verdict::Pause => *paused = true,
            _ => drop(held.remove(address)),
        });
        if self.are_closed() { Verdict::Terminate } else { verdict }
    }
}
