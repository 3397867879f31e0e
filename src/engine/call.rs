//! The one way to call the program, and the one way to call an owner later.
//!
//! A [`Callback`] is a C function with its argument. A [`Handler`] is a callback whose function is a relay to
//! Rust and whose argument is a counted object, so the two fit the same fields of a C struct. Both are typed by
//! a [`Signature`] such as `fn(Shared<Stream>, c_short)`, which leaves out the final `void *`.

use core::ffi::{c_int, c_short, c_void};
use core::ptr;

use crate::mem::{AnyShared, AnyWeak, Shared};
use crate::probe::{self, Timing};

/// Runs `call`, which calls the program's function at `address`. Every event-like callback goes through here.
#[inline(always)]
pub fn enter<R>(address: usize, call: impl FnOnce() -> R) -> R {
    enter_for(0, address, call)
}

/// [`enter`] for the callback of the event or watcher at the address `subject`, which may be a timer.
#[inline(always)]
pub fn enter_for<R>(subject: usize, address: usize, call: impl FnOnce() -> R) -> R {
    if !probe::is_on() {
        return call();
    }
    // Handing `call` to a function out of line would put its captures in memory on the path above too.
    let timing = Timing::begin(address, subject);
    let result = call();
    if let Some(timing) = timing {
        timing.end();
    }
    result
}

/// A parameter of a [`Signature`], in its two forms.
pub trait Parameter {
    type C;
    type Rust<'a>;

    fn to_c(value: Self::Rust<'_>) -> Self::C;

    /// # Safety
    /// `value` is what [`Parameter::to_c`] gives for a value that lasts as long as this borrow.
    unsafe fn from_c(value: &Self::C) -> Self::Rust<'_>;
}

macro_rules! parameters {
    ($([$($T:ident)?] $marker:ty: $c:ty, $rust:ty, |$value:ident| $to_c:expr, $from_c:expr;)*) => {$(
        impl$(<$T: 'static>)? Parameter for $marker {
            type C = $c;
            type Rust<'a> = $rust;

            #[inline(always)]
            fn to_c($value: Self::Rust<'_>) -> $c {
                $to_c
            }

            #[inline(always)]
            unsafe fn from_c($value: &$c) -> Self::Rust<'_> {
                $from_c
            }
        }
    )*};
}

parameters! {
    [] c_int: c_int, c_int, |value| value, *value;
    [] c_short: c_short, c_short, |value| value, *value;
    [] usize: usize, usize, |value| value, *value;
    // SAFETY: the caller's promise.
    [T] *const T: *const T, &'a T, |value| value, unsafe { &**value };
    // SAFETY: the caller's promise. C changes such a value only through the library.
    [T] *mut T: *mut T, &'a T, |value| ptr::from_ref(value).cast_mut(), unsafe { &**value };
    // SAFETY: the caller's promise; a handle is a pointer.
    [T] Shared<T>: *mut T, &'a Shared<T>, |value| value.as_ptr(), unsafe { &*ptr::from_ref(value).cast() };
    [T] Option<Shared<T>>: *mut T, Option<&'a Shared<T>>,
        |value| value.map_or(ptr::null_mut(), Shared::as_ptr),
        // SAFETY: the caller's promise; an optional handle is a pointer that may be null.
        unsafe { &*ptr::from_ref(value).cast::<Option<Shared<T>>>() }.as_ref();
}

pub trait Signature {
    /// The function's type in C.
    type Function: Copy;

    fn address(function: Self::Function) -> usize;
}

/// A C function and its argument.
pub struct Callback<S: Signature> {
    function: S::Function,
    argument: *mut c_void,
}

impl<S: Signature> Callback<S> {
    /// # Safety
    /// `function` may be called with `argument` for as long as the result or a copy of it is in use.
    #[inline(always)]
    pub unsafe fn new(function: Option<S::Function>, argument: *mut c_void) -> Option<Self> {
        Some(Self { function: function?, argument })
    }

    #[inline(always)]
    pub fn parts(self) -> (S::Function, *mut c_void) {
        (self.function, self.argument)
    }
}

impl<S: Signature> Clone for Callback<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Signature> Copy for Callback<S> {}

impl<S: Signature> PartialEq for Callback<S> {
    fn eq(&self, other: &Self) -> bool {
        (S::address(self.function), self.argument) == (S::address(other.function), other.argument)
    }
}

/// A Rust function with a weak link to its owner, or else the program's callback. Once the owner has gone,
/// calling it does nothing.
pub struct Handler<S: Signature> {
    callback: Callback<S>,
    owner: AnyWeak,
}

impl<S: Signature> Handler<S> {
    /// For the fields of a C struct. The function may be called with the argument while the link is kept.
    pub fn into_parts(self) -> (S::Function, *mut c_void, AnyWeak) {
        (self.callback.function, self.callback.argument, self.owner)
    }

    pub fn argument(&self) -> *mut c_void {
        self.callback.argument
    }

    /// Keeps the owner alive, unless it is being dropped.
    #[inline]
    pub fn hold(&self) -> Option<AnyShared> {
        self.owner.upgrade()
    }
}

impl<S: Signature> From<Callback<S>> for Handler<S> {
    fn from(callback: Callback<S>) -> Self {
        Self { callback, owner: AnyWeak::default() }
    }
}

impl<S: Signature> Clone for Handler<S> {
    fn clone(&self) -> Self {
        Self { callback: self.callback, owner: self.owner.clone() }
    }
}

/// The one value of a function item or a closure that captures nothing, so that a generic
/// `extern "C"` function can stand in for it.
///
/// # Safety
/// A value of `F` was handed to the library before.
#[inline(always)]
unsafe fn stateless<F: Copy + 'static>() -> F {
    const { assert!(size_of::<F>() == 0, "a handler cannot capture anything") };
    // SAFETY: `F` has no bytes, is inhabited, and may be copied.
    unsafe { core::mem::zeroed() }
}

macro_rules! signatures {
    ($(($($A:ident $a:ident),*))*) => {$(
        impl<$($A: Parameter,)* R> Signature for fn($($A),*) -> R {
            type Function = unsafe extern "C" fn($($A::C,)* *mut c_void) -> R;

            #[inline(always)]
            fn address(function: Self::Function) -> usize {
                function as usize
            }
        }

        impl<$($A: Parameter,)* R> Callback<fn($($A),*) -> R> {
            #[inline(always)]
            pub fn call(self, $($a: $A::Rust<'_>),*) -> R {
                // SAFETY: the promise of `new`.
                enter(self.function as usize, || unsafe { (self.function)($($A::to_c($a),)* self.argument) })
            }
        }

        impl<$($A: Parameter),*> Callback<fn($($A),*)> {
            /// A [`Handler`] without its link.
            ///
            /// # Safety
            /// The block of `owner` stays allocated for as long as the result or a copy of it is in use.
            #[inline]
            pub unsafe fn to<O, F>(owner: &Shared<O>, _function: F) -> Self
            where
                F: Fn(&Shared<O>, $($A::Rust<'_>),*) + Copy + 'static,
            {
                unsafe extern "C" fn relay<O, F, $($A: Parameter),*>($($a: $A::C,)* owner: *mut c_void)
                where
                    F: Fn(&Shared<O>, $($A::Rust<'_>),*) + Copy + 'static,
                {
                    // SAFETY: `to` was given an `F` and this owner, whose block is still allocated.
                    unsafe {
                        if let Some(owner) = Shared::try_retain_raw(owner.cast()) {
                            stateless::<F>()(&owner, $($A::from_c(&$a)),*);
                        }
                    }
                }
                let function: <fn($($A),*) as Signature>::Function = relay::<O, F, $($A),*>;
                probe::exempt(function as usize);
                Self { function, argument: owner.as_ptr().cast() }
            }
        }

        impl<$($A: Parameter),*> Handler<fn($($A),*)> {
            /// `function` captures nothing. Its owner stays alive while it runs.
            #[inline]
            pub fn new<O>(owner: &Shared<O>, function: impl Fn(&Shared<O>, $($A::Rust<'_>),*) + Copy + 'static) -> Self {
                // SAFETY: the link keeps the block.
                let callback = unsafe { Callback::<fn($($A),*)>::to(owner, function) };
                Self { callback, owner: owner.downgrade().erase() }
            }

            #[inline(always)]
            pub fn call(&self, $($a: $A::Rust<'_>),*) {
                self.callback.call($($a),*);
            }
        }
    )*};
}

signatures! { () (A a) (A a, B b) (A a, B b, C c) (A a, B b, C c, D d) }
