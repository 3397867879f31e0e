//! Using a `Cell` whose value is not `Copy`. Unlike a `RefCell`, it cannot panic when a hook calls back in.

use core::cell::Cell;

/// A copy of what `cell` holds.
#[inline]
pub fn cloned<T: Clone + Default>(cell: &Cell<T>) -> T {
    let value = cell.take();
    cell.set(value.clone());
    value
}

/// Lends what `cell` holds. A hook that calls back in meanwhile finds the default there, and what it
/// leaves there is dropped.
#[inline]
pub fn lend<T: Default, R>(cell: &Cell<T>, work: impl FnOnce(&mut T) -> R) -> R {
    let mut value = cell.take();
    let result = work(&mut value);
    cell.set(value);
    result
}
