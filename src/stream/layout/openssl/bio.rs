//! A BIO through which OpenSSL reads and writes the buffers of a stream.

use core::ffi::{c_char, c_int, c_long, c_void};
use core::mem::ManuallyDrop;
use core::{ptr, slice};

use super::table::{Bio, BioMethod, Table};
use super::{BIO_C_GET_FD, BIO_CTRL_FLUSH, BIO_CTRL_PENDING, BIO_CTRL_WPENDING, origin};
use crate::buffer;
use crate::mem::global::Global;
use crate::stream::{Bev, Side};
use crate::sys::Errno;

const BIO_TYPE_SOURCE_SINK: c_int = 0x400;
const BIO_FLAGS_READ: c_int = 1;
const BIO_FLAGS_WRITE: c_int = 2;
const BIO_FLAGS_SHOULD_RETRY: c_int = 8;

struct Method(*mut BioMethod);

// SAFETY: OpenSSL only reads a method, and this one is never freed.
unsafe impl Send for Method {}

static METHOD: Global<Method> = Global::new(Method(ptr::null_mut()));

/// Returns null without memory. The BIO keeps the stream's memory, since the program may keep the `SSL`.
pub(super) fn new(api: &Table, stream: &Bev) -> *mut Bio {
    // SAFETY: each function gets a live object, and the name is a static C string.
    unsafe {
        let method = METHOD.with(|Method(method)| {
            if method.is_null() {
                // With the indexes used up, the BIO only cannot be found by its type.
                let kind = (api.BIO_get_new_index)().max(0) | BIO_TYPE_SOURCE_SINK;
                *method = (api.BIO_meth_new)(kind, c"bufferevent".as_ptr());
                if !method.is_null() {
                    (api.BIO_meth_set_read)(*method, read);
                    (api.BIO_meth_set_write)(*method, write);
                    (api.BIO_meth_set_ctrl)(*method, control);
                    (api.BIO_meth_set_destroy)(*method, destroy);
                }
            }
            *method
        });
        let bio = if method.is_null() { ptr::null_mut() } else { (api.BIO_new)(method) };
        if !bio.is_null() {
            (api.BIO_set_data)(bio, stream.clone().into_raw().cast());
            (api.BIO_set_init)(bio, 1);
        }
        bio
    }
}

/// The BIO's own handle. A copy that `BIO_dup_chain` began has none.
///
/// # Safety
/// `bio` is live, and has our method.
unsafe fn stream_of(bio: *mut Bio) -> Option<ManuallyDrop<Bev>> {
    // SAFETY: the caller's promise; `new` stored a counted pointer.
    unsafe {
        let data = (origin::current()?.BIO_get_data)(bio);
        (!data.is_null()).then(|| Bev::borrow_raw(data.cast()))
    }
}

/// Runs a `step` that moves bytes, and tells OpenSSL to come back later if it moved none.
///
/// # Safety
/// `bio` is live, and has our method.
unsafe fn transfer(bio: *mut Bio, side: Side, step: impl FnOnce(&Bev) -> buffer::Result<usize>) -> c_int {
    // SAFETY: the caller's promise.
    let (Some(api), Some(stream)) = (origin::current(), unsafe { stream_of(bio) }) else { return -1 };
    let moved = step(&stream);
    // SAFETY: the caller's promise.
    unsafe {
        (api.BIO_clear_flags)(bio, BIO_FLAGS_READ | BIO_FLAGS_WRITE | BIO_FLAGS_SHOULD_RETRY);
        match moved {
            Ok(0) => {
                (api.BIO_set_flags)(bio, [BIO_FLAGS_READ, BIO_FLAGS_WRITE][side] | BIO_FLAGS_SHOULD_RETRY)
            }
            Ok(count) => return count as c_int,
            Err(error) => Errno::from(error).set(),
        }
    }
    -1
}

unsafe extern "C" fn read(bio: *mut Bio, into: *mut c_char, size: c_int) -> c_int {
    let (Ok(size @ 1..), false) = (usize::try_from(size), into.is_null()) else { return 0 };
    // SAFETY: OpenSSL passes our BIO, and room for `size` bytes, which is only written.
    unsafe {
        transfer(bio, Side::Read, |stream| {
            stream.input().remove(slice::from_raw_parts_mut(into.cast(), size))
        })
    }
}

unsafe extern "C" fn write(bio: *mut Bio, bytes: *const c_char, size: c_int) -> c_int {
    let (Ok(size @ 1..), false) = (usize::try_from(size), bytes.is_null()) else { return 0 };
    // SAFETY: OpenSSL passes our BIO, and `size` bytes.
    unsafe {
        transfer(bio, Side::Write, |stream| {
            let _guard = stream.guard();
            let size = stream.output_room().map_or(size, |room| room.min(size));
            stream.write(slice::from_raw_parts(bytes.cast(), size)).map(|()| size)
        })
    }
}

unsafe extern "C" fn control(bio: *mut Bio, command: c_int, _: c_long, _: *mut c_void) -> c_long {
    // SAFETY: OpenSSL passes our BIO.
    let Some(stream) = (unsafe { stream_of(bio) }) else { return 0 };
    match command {
        BIO_CTRL_PENDING => stream.input().len() as c_long,
        BIO_CTRL_WPENDING => stream.output().len() as c_long,
        BIO_CTRL_FLUSH => 1,
        BIO_C_GET_FD => -1,
        _ => 0,
    }
}

unsafe extern "C" fn destroy(bio: *mut Bio) -> c_int {
    // SAFETY: OpenSSL passes our BIO, for the last time, so its handle is ours to drop.
    drop(unsafe { stream_of(bio) }.map(ManuallyDrop::into_inner));
    1
}
