//! Counted ownership of the objects that callbacks may free.

#[cfg(test)]
mod tests;

use core::ffi::c_void;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::{NoMemory, hooks};

/// Stands after the value, so that C gets the very address that its allocator returned. The strong owners
/// together hold one weak count.
struct Counts {
    strong: AtomicU32,
    weak: AtomicU32,
    kind: &'static Kind,
}

/// What a handle without a type needs to know of the value.
struct Kind {
    /// The distance back from the counts.
    offset: usize,
    drop: unsafe fn(NonNull<()>),
}

/// # Safety
/// `value` is a `T` that is not used again.
unsafe fn drop_in_place<T>(value: NonNull<()>) {
    // SAFETY: the caller's promise.
    unsafe { value.cast::<T>().drop_in_place() }
}

impl Counts {
    /// Adds an owner, unless the last one has gone.
    #[inline]
    fn try_retain(&self) -> bool {
        self.strong
            .fetch_update(Acquire, Relaxed, |count| (count != 0).then(|| count.saturating_add(1)))
            .is_ok()
    }
}

const fn offset_of_counts<T>() -> usize {
    size_of::<T>().next_multiple_of(align_of::<Counts>())
}

/// A count this high can only come from leaks; it stays there, and the object with it.
const STUCK: u32 = 1 << 31;

#[inline]
fn increment(count: &AtomicU32) {
    if count.fetch_add(1, Relaxed) >= STUCK {
        count.store(STUCK + STUCK / 2, Relaxed);
    }
}

/// # Safety
/// `value` is a block made by [`Shared::new`].
#[inline]
unsafe fn counts<T>(value: NonNull<T>) -> NonNull<Counts> {
    // SAFETY: the caller's promise.
    unsafe { value.byte_add(offset_of_counts::<T>()).cast() }
}

/// An owner of a `T` that never moves. The pointer is the `T`'s own address, which is what C sees.
///
/// The counts are atomic, because handles are cloned and dropped outside the object's lock.
#[repr(transparent)]
pub struct Shared<T>(NonNull<T>, PhantomData<T>);

impl<T> Shared<T> {
    #[inline]
    pub fn new(value: T) -> Result<Self, NoMemory> {
        const { assert!(align_of::<T>() <= hooks::ALIGNMENT && align_of::<Counts>() <= hooks::ALIGNMENT) };
        let offset = offset_of_counts::<T>();
        let block = hooks::malloc(offset + size_of::<Counts>())?.cast::<T>();
        let (strong, weak) = (AtomicU32::new(1), AtomicU32::new(1));
        let kind = const { &Kind { offset: offset_of_counts::<T>(), drop: drop_in_place::<T> } };
        // SAFETY: the block is fresh and aligned, with room for the value and then the counts.
        unsafe {
            block.write(value);
            counts(block).write(Counts { strong, weak, kind });
        }
        Ok(Self(block, PhantomData))
    }

    #[inline]
    pub fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }

    /// Hands this count to C.
    #[inline]
    pub fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self).as_ptr()
    }

    /// Takes back the count that [`Shared::into_raw`] gave away.
    ///
    /// # Safety
    /// `pointer` carries a count, which its holder gives up.
    #[inline]
    pub unsafe fn from_raw(pointer: *mut T) -> Self {
        // SAFETY: a pointer that carries a count is not null.
        Self(unsafe { NonNull::new_unchecked(pointer) }, PhantomData)
    }

    /// A handle that leaves the count alone. Clone it before anything that may free the object.
    ///
    /// # Safety
    /// `pointer` is the address of a shared value that outlives the use of the result.
    #[inline]
    pub unsafe fn borrow_raw(pointer: *const T) -> ManuallyDrop<Self> {
        // SAFETY: the handle is never dropped, so it needs no count of its own.
        ManuallyDrop::new(unsafe { Self::from_raw(pointer.cast_mut()) })
    }

    /// One more owner of the value at `pointer`.
    ///
    /// # Safety
    /// `pointer` is the address of a live shared value.
    #[inline]
    pub unsafe fn retain_raw(pointer: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self::clone(&*unsafe { Self::borrow_raw(pointer) })
    }

    /// Like [`Shared::retain_raw`], but `None` once the last owner has gone.
    ///
    /// # Safety
    /// `pointer` is the address of a shared value whose block is still allocated.
    #[inline]
    pub unsafe fn try_retain_raw(pointer: *const T) -> Option<Self> {
        let value = NonNull::new(pointer.cast_mut())?;
        // SAFETY: the caller's promise.
        unsafe { counts(value).as_ref() }.try_retain().then(|| Self(value, PhantomData))
    }

    /// The value, if no other handle of either kind leads to it.
    ///
    /// # Safety
    /// No raw pointer to the value is in use, and the caller does not move it.
    #[inline]
    pub unsafe fn get_mut(this: &mut Self) -> Option<&mut T> {
        let counts = this.counts();
        let alone = counts.weak.load(Acquire) == 1 && counts.strong.load(Acquire) == 1;
        // SAFETY: only this handle could make another, and it is borrowed.
        if alone { Some(unsafe { this.0.as_mut() }) } else { None }
    }

    #[inline]
    pub fn erase(self) -> AnyShared {
        // SAFETY: this handle keeps the block, and passes its count on.
        AnyShared(unsafe { counts(ManuallyDrop::new(self).0) })
    }

    pub fn downgrade(&self) -> Weak<T> {
        increment(&self.counts().weak);
        // SAFETY: this handle keeps the block.
        Weak(AnyWeak(Some(unsafe { counts(self.0) })), PhantomData)
    }

    #[inline]
    fn counts(&self) -> &Counts {
        // SAFETY: this handle keeps the block.
        unsafe { counts(self.0).as_ref() }
    }
}

impl<T> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Self {
        increment(&self.counts().strong);
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this handle keeps the block, and its count ends here.
        drop(AnyShared(unsafe { counts(self.0) }));
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this handle keeps the value.
        unsafe { self.0.as_ref() }
    }
}

/// Handles are equal when they own the same value.
impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// An owner without its type: it only keeps the value alive.
#[repr(transparent)]
pub struct AnyShared(NonNull<Counts>);

impl AnyShared {
    pub fn into_raw(self) -> *mut c_void {
        ManuallyDrop::new(self).0.as_ptr().cast()
    }

    /// # Safety
    /// `raw` came from [`AnyShared::into_raw`], and its holder gives up the count.
    pub unsafe fn from_raw(raw: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::new_unchecked(raw.cast()) })
    }

    /// The value's address.
    pub fn address(&self) -> *mut c_void {
        ManuallyDrop::new(AnyWeak(Some(self.0)))
            .address()
            .map_or(ptr::null_mut(), |value| value.as_ptr().cast())
    }

    #[cold]
    fn drop_value(counts: NonNull<Counts>) {
        let owners = AnyWeak(Some(counts));
        // SAFETY: the last owner has gone, and no weak handle can make a new one.
        owners.address().inspect(|&value| unsafe { (counts.as_ref().kind.drop)(value) });
    }
}

impl Drop for AnyShared {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this handle keeps the block.
        if unsafe { self.0.as_ref() }.strong.fetch_sub(1, AcqRel) == 1 {
            Self::drop_value(self.0);
        }
    }
}

/// A weak handle without its type: it only keeps the block allocated.
#[derive(Default)]
#[repr(transparent)]
pub struct AnyWeak(Option<NonNull<Counts>>);

impl AnyWeak {
    /// The value's address, unless the handle leads nowhere.
    #[inline]
    fn address(&self) -> Option<NonNull<()>> {
        // SAFETY: this handle keeps the block, which begins that far before its counts.
        self.0.map(|counts| unsafe { counts.byte_sub(counts.as_ref().kind.offset).cast() })
    }

    #[inline]
    pub fn upgrade(&self) -> Option<AnyShared> {
        // SAFETY: this handle keeps the block.
        self.0.filter(|counts| unsafe { counts.as_ref() }.try_retain()).map(AnyShared)
    }
}

impl Drop for AnyWeak {
    #[inline]
    fn drop(&mut self) {
        let (Some(counts), Some(block)) = (self.0, self.address()) else { return };
        // SAFETY: this handle keeps the block, and frees it only as its last user.
        unsafe {
            if counts.as_ref().weak.fetch_sub(1, AcqRel) == 1 {
                hooks::free(block.as_ptr().cast());
            }
        }
    }
}

/// A handle that does not keep the value alive. The default one leads nowhere.
#[repr(transparent)]
pub struct Weak<T>(AnyWeak, PhantomData<*mut T>);

impl<T> Weak<T> {
    pub const fn new() -> Self {
        Self(AnyWeak(None), PhantomData)
    }

    #[inline]
    pub fn upgrade(&self) -> Option<Shared<T>> {
        // SAFETY: this handle keeps the block.
        unsafe { Shared::try_retain_raw(self.0.address()?.cast().as_ptr()) }
    }

    pub fn erase(self) -> AnyWeak {
        self.0
    }
}

impl<T> Default for Weak<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for AnyWeak {
    fn clone(&self) -> Self {
        if let Some(counts) = self.0 {
            // SAFETY: this handle keeps the block.
            increment(unsafe { &counts.as_ref().weak });
        }
        Self(self.0)
    }
}

impl<T> Clone for Weak<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}
