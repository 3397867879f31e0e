//! Using a `Cell` whose value is not `Copy`. Unlike a `RefCell`, it cannot panic when a hook calls back in.

use core::cell::Cell;

use super::{NoMemory, Vec};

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

/// Appends `item`, in such a way that a hook may use the vector meanwhile.
pub fn push<T>(cell: &Cell<Vec<T>>, item: T) -> Result<(), NoMemory> {
    make_room(cell)?;
    lend(cell, |items| items.push(item))
}

/// Makes room for one more item. The vector is in its cell whenever memory is allocated or freed.
pub fn make_room<T>(cell: &Cell<Vec<T>>) -> Result<(), NoMemory> {
    while let Some(len) = lend(cell, |items| (items.len() == items.capacity()).then(|| items.len())) {
        let mut larger = Vec::with_capacity(len * 2 + 1)?;
        lend(cell, |items| {
            if items.len() < larger.capacity() {
                core::mem::swap(items, &mut larger);
                larger.drain(..).try_for_each(|moved| items.push(moved))?;
            }
            Ok::<_, NoMemory>(())
        })?;
    }
    Ok(())
}
