//! `struct evkeyvalq`: a tail queue of keys and values.
//!
//! Programs walk these lists, and add, replace and free entries themselves. So an entry, its key and
//! its value are three blocks of the allocator, as they are in libevent.

use core::cell::Cell;
use core::ffi::{CStr, c_char};
use core::ptr::{self, NonNull};

use super::Text;
use crate::mem::{Box, CString, NoMemory, Vec};

type Link = Cell<Option<NonNull<Entry>>>;

/// `struct evkeyval`.
#[repr(C)]
struct Entry {
    next: Link,
    /// The link that leads here. Only the program's macros follow it.
    prev: Cell<*const Link>,
    key: Text,
    value: Text,
}

impl Entry {
    /// Whether the key is `name`, ignoring case. Most keys differ in their first letter.
    #[inline(always)]
    fn is_named(&self, name: &[u8]) -> bool {
        self.initial().is_some_and(|initial| initial | 0x20 == name.first().unwrap_or(&0) | 0x20)
            && self.key_is(|key| key.len() == name.len() && (key == name || key.eq_ignore_ascii_case(name)))
    }

    #[inline(always)]
    fn has_key(&self, name: &[u8]) -> bool {
        self.initial().as_ref() == name.first() && self.key_is(|key| key == name)
    }

    /// Writes nothing, so that threads may search a list together.
    #[inline(always)]
    fn key_is(&self, test: impl FnOnce(&[u8]) -> bool) -> bool {
        // SAFETY: the key is a C string, which the comparisons above leave alone.
        self.key.is_set() && test(unsafe { CStr::from_ptr(self.key.as_ptr()) }.to_bytes())
    }

    #[inline(always)]
    fn initial(&self) -> Option<u8> {
        // SAFETY: the key is null or a C string.
        unsafe { self.key.as_ptr().cast::<u8>().as_ref() }.copied()
    }
}

/// Owns its entries. Rust never follows a pointer into the head, so the head may move until C has seen it.
#[repr(C)]
pub struct HeaderList {
    first: Link,
    /// The `next` of the last entry, which is also that entry's address. Unused while the list is empty.
    last: Cell<*const Link>,
}

impl HeaderList {
    /// An empty list. [`Self::clear`] makes it fit for the program's macros.
    pub const fn new() -> Self {
        Self { first: Cell::new(None), last: Cell::new(ptr::null()) }
    }

    /// The value of the first entry called `name`, ignoring case, for C. Null if there is none.
    pub fn find(&self, name: &[u8]) -> *const c_char {
        // SAFETY: nothing runs during the walk that could change the list.
        let mut entries = unsafe { walk(self.first.get()) };
        entries.find(|entry| entry.is_named(name)).map_or(ptr::null(), |entry| entry.value.as_ptr())
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        // SAFETY: nothing runs during the walk that could change the list.
        unsafe { walk(self.first.get()) }.count()
    }

    /// How many entries are called `name`, ignoring case.
    #[inline]
    pub fn count(&self, name: &[u8]) -> usize {
        // SAFETY: nothing runs during the walk that could change the list.
        unsafe { walk(self.first.get()) }.filter(|entry| entry.is_named(name)).count()
    }

    /// Calls `visit` with the value of each entry called `name`, ignoring case.
    #[inline(always)]
    pub fn each_named(&self, name: &[u8], mut visit: impl FnMut(&[u8])) {
        self.lend(
            #[inline(always)]
            |first| {
                // SAFETY: the entries are out of reach while they are lent.
                for entry in unsafe { walk(first) } {
                    if entry.is_named(name) {
                        entry.value.with_bytes(&mut visit);
                    }
                }
            },
        );
    }

    /// Calls `visit` with each key and value, until it fails.
    #[inline]
    pub fn try_each<E>(&self, mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), E>) -> Result<(), E> {
        self.lend(|first| {
            // SAFETY: the entries are out of reach while they are lent.
            unsafe { walk(first) }.try_for_each(|entry| {
                entry.key.with_bytes(|key| entry.value.with_bytes(|value| visit(key, value)))
            })
        })
    }

    /// Adds an entry at the end, whatever its text.
    #[inline(never)]
    pub fn append(&self, key: &[u8], value: &[u8]) -> Result<(), NoMemory> {
        let (key, value) = (CString::new(key)?.into(), CString::new(value)?.into());
        self.push(Box::new(Entry { next: Cell::new(None), prev: Cell::new(ptr::null()), key, value })?);
        Ok(())
    }

    /// [`Self::append`], with the blocks of an entry of `spares` that has the same key, if there is one.
    #[inline(always)]
    pub fn append_reusing(&self, spares: &Self, key: &[u8], value: &[u8]) -> Result<(), NoMemory> {
        let Some(entry) = spares.take_first(|entry| entry.has_key(key)) else {
            return self.append(key, value);
        };
        entry.value.assign(value)?;
        self.push(entry);
        Ok(())
    }

    /// Moves the entries of another list to the end of this one.
    #[inline]
    pub fn take_all_of(&self, other: &Self) {
        let Some(first) = other.first.take() else { return };
        let (link, last) = (self.end(), other.last.replace(&raw const other.first));
        // SAFETY: `first` was the other list's, and `link` is the head's or the last entry's.
        unsafe {
            first.as_ref().prev.set(link);
            (*link).set(Some(first));
        }
        self.last.set(last);
    }

    /// Appends `more` to the value of the last entry, if there is one.
    pub fn extend_last(&self, more: &[u8]) -> Result<(), NoMemory> {
        let last = self.last.get().cast::<Entry>();
        self.lend(|first| {
            if first.is_some() {
                // SAFETY: the list has a last entry, which is out of reach while it is lent.
                let value = unsafe { &(*last).value };
                let mut text = value.with_bytes(Vec::from_slice)?;
                text.extend_from_slice(more)?;
                value.set(Some(CString::new(&text)?));
            }
            Ok(())
        })
    }

    /// Takes out the first entry called `name`, ignoring case. Dropping the result frees it.
    #[inline]
    pub fn take(&self, name: &[u8]) -> Option<impl Sized + use<>> {
        self.take_first(|entry| entry.is_named(name))
    }

    /// `is_it` only compares.
    #[inline]
    fn take_first(&self, is_it: impl Fn(&Entry) -> bool) -> Option<Box<Entry>> {
        let mut link = &raw const self.first;
        // SAFETY: `link` is the head's or that of an entry of this list, and nothing else runs until the
        // entry is unlinked.
        unsafe {
            while let Some(entry) = (*link).get() {
                if is_it(entry.as_ref()) {
                    return self.unlink(link);
                }
                link = entry.as_ptr().cast();
            }
        }
        None
    }

    /// Frees every entry.
    #[inline]
    pub fn clear(&self) {
        // SAFETY: the head's link belongs to this list.
        while unsafe { self.unlink(&raw const self.first) }.is_some() {}
        self.last.set(&raw const self.first);
    }

    /// The link that a new entry goes in.
    #[inline]
    fn end(&self) -> *const Link {
        if self.first.get().is_some() { self.last.get() } else { &raw const self.first }
    }

    #[inline]
    fn push(&self, entry: Box<Entry>) {
        let link = self.end();
        entry.next.set(None);
        entry.prev.set(link);
        let entry = Box::into_raw(entry);
        // SAFETY: `link` is the head's or the last entry's.
        unsafe { (*link).set(NonNull::new(entry)) };
        self.last.set(entry.cast());
    }

    /// Takes out the entry that `link` leads to.
    ///
    /// # Safety
    /// `link` is the head's, or that of an entry of this list.
    #[inline]
    unsafe fn unlink(&self, link: *const Link) -> Option<Box<Entry>> {
        // SAFETY: the list owns its entries, each in a block of its own, and gives this one up.
        unsafe {
            let entry = Box::from_raw((*link).get()?.as_ptr());
            (*link).set(entry.next.get());
            entry.next.get().map_or(&self.last, |next| &(*next.as_ptr()).prev).set(link);
            Some(entry)
        }
    }

    /// Empties the list while `read` looks at its entries, so that nothing can free them.
    #[inline(always)]
    fn lend<R>(&self, read: impl FnOnce(Option<NonNull<Entry>>) -> R) -> R {
        let (first, last) = (self.first.take(), self.last.get());
        let result = read(first);
        self.first.set(first);
        self.last.set(last);
        result
    }
}

/// # Safety
/// The entries from `first` on stay as they are for `'a`.
#[inline]
unsafe fn walk<'a>(first: Option<NonNull<Entry>>) -> impl Iterator<Item = &'a Entry> {
    // SAFETY: the caller's promise.
    let follow = |link: Option<NonNull<Entry>>| link.map(|entry| unsafe { entry.as_ref() });
    core::iter::successors(follow(first), move |entry| follow(entry.next.get()))
}

impl Default for HeaderList {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for HeaderList {
    fn drop(&mut self) {
        self.clear();
    }
}
