//! Any sequence of evbuffer calls, with allocations failing, acts as it would on plain byte vectors.
//! A call that fails changes nothing, and every reference is given back once.
//!
//! Each call is five bytes: what to do, which buffers, a size in two bytes, and which allocation fails.
#![no_main]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::slice;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use eventide::buffer::api::add::{evbuffer_add_reference, evbuffer_commit_space, evbuffer_reserve_space};
use eventide::buffer::{Buffer, End, Eol};
use eventide::mem::{Shared, hooks};
use libc::iovec;

const MOST_CALLS: usize = 100;
const MOST_BYTES: usize = 1 << 18;

/// What is added comes from here. It has every kind of line ending, and no short period.
static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let letter =
        |at: u32| b"abcdefghijk\r\r\n\n\0"[(at.wrapping_mul(at).wrapping_mul(2_654_435_761) >> 28) as usize];
    (0..1 << 17).map(letter).collect()
});

/// The allocation that takes this from 1 to 0 fails.
static COUNTDOWN: AtomicIsize = AtomicIsize::new(0);
static REFERENCES: AtomicIsize = AtomicIsize::new(0);

extern "C" fn failing_malloc(size: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    if COUNTDOWN.fetch_sub(1, Relaxed) == 1 { null_mut() } else { unsafe { libc::malloc(size) } }
}

extern "C" fn given_back(_: *const c_void, _: usize, _: *mut c_void) {
    assert!(REFERENCES.fetch_sub(1, Relaxed) > 0);
}

struct Pair {
    real: Shared<Buffer>,
    model: Vec<u8>,
}

impl Pair {
    fn new() -> Self {
        Self { real: Buffer::shared().unwrap(), model: Vec::new() }
    }

    fn take(&mut self, most: usize) -> Vec<u8> {
        self.model.drain(..most.min(self.model.len())).collect()
    }

    fn check(&self) {
        let mut bytes = vec![0; self.real.len()];
        self.real.copy_out(0, &mut bytes).unwrap();
        assert!(self.real.len() == bytes.len() && bytes == self.model);
    }

    fn add_reference(&mut self, bytes: &'static [u8]) -> Option<()> {
        REFERENCES.fetch_add(1, Relaxed);
        let (buffer, data) = (self.real.as_ptr(), bytes.as_ptr().cast());
        // SAFETY: the buffer is live, and the bytes never change.
        if unsafe { evbuffer_add_reference(buffer, data, bytes.len(), Some(given_back), null_mut()) } != 0 {
            REFERENCES.fetch_sub(1, Relaxed);
            return None;
        }
        self.model.extend(bytes);
        Some(())
    }

    /// Reserves room for `bytes` and `spare` more, in at most `most` extents, and commits `bytes`.
    fn reserve_and_commit(&mut self, bytes: &[u8], spare: usize, most: c_int) -> Option<()> {
        let mut extents = [iovec { iov_base: null_mut(), iov_len: 0 }; 4];
        let (buffer, wanted, mut rest) = (self.real.as_ptr(), bytes.len() + spare, bytes);
        // SAFETY: the buffer is live, and each extent is written within the length that it was given.
        unsafe {
            let count = evbuffer_reserve_space(buffer, wanted as isize, extents.as_mut_ptr(), most);
            let extents = &mut extents[..usize::try_from(count).ok()?];
            assert!(count <= most && extents.iter().map(|extent| extent.iov_len).sum::<usize>() >= wanted);
            for extent in extents.iter_mut() {
                let part = rest.split_off(..extent.iov_len.min(rest.len())).unwrap();
                extent.iov_len = part.len();
                slice::from_raw_parts_mut(extent.iov_base.cast(), part.len()).copy_from_slice(part);
            }
            assert_eq!(evbuffer_commit_space(buffer, extents.as_mut_ptr(), count), 0);
        }
        self.model.extend(bytes);
        Some(())
    }

    fn line_ending(&self, style: Eol) -> Option<(usize, usize)> {
        let is_break = |byte: &u8| b"\r\n".contains(byte);
        (0..self.model.len()).find_map(|at| {
            let length = match (style, &self.model[at..]) {
                (Eol::Any, rest) => rest.iter().take_while(|byte| is_break(byte)).count(),
                (Eol::Crlf | Eol::CrlfStrict, [b'\r', b'\n', ..]) => 2,
                (Eol::Crlf | Eol::Lf, [b'\n', ..]) | (Eol::Nul, [0, ..]) => 1,
                _ => 0,
            };
            (length > 0).then_some((at, length))
        })
    }

    /// `None` means that the call failed, and the model was left alone.
    fn call(&mut self, other: &mut Self, what: u8, choice: usize, size: usize) -> Option<()> {
        let bytes = &TEXT[choice * 997..][..size];
        let real = self.real.clone();
        match what % 16 {
            0 => real.add(bytes).ok().map(|()| self.model.extend(bytes))?,
            1 => real.prepend(bytes).ok().map(|()| drop(self.model.splice(..0, bytes.to_vec())))?,
            2 => self.add_reference(bytes)?,
            3 => self.reserve_and_commit(bytes, choice * choice * 4, 1 + choice as c_int % 4)?,
            4 => real.expand(size).ok()?,
            5 => real.add_buffer(&other.real).ok().map(|()| self.model.append(&mut other.model))?,
            6 => {
                real.prepend_buffer(&other.real).ok()?;
                self.model.splice(..0, other.model.drain(..));
            }
            7 => real.add_buffer_reference(&other.real).ok().map(|()| self.model.extend(&other.model))?,
            8 => {
                assert_eq!(real.move_to(&other.real, size).ok()?, size.min(self.model.len()));
                other.model.extend(self.take(size));
            }
            9 => real.drain(size).ok().map(|()| drop(self.take(size)))?,
            10 => {
                let mut out = vec![0; size];
                let count = real.remove(&mut out).ok()?;
                assert_eq!(out[..count], self.take(size));
            }
            11 => real.with_contiguous(size, |front| assert_eq!(front, &self.model[..size])).ok()?,
            12 => {
                let (needle, from) = (&TEXT[choice..][..1 + choice % 4], size.min(self.model.len()));
                let expected = self.model[from..].windows(needle.len()).position(|window| window == needle);
                assert_eq!(real.search(needle, from, self.model.len()), expected.map(|at| from + at));
            }
            13 => {
                let style = [Eol::Any, Eol::Crlf, Eol::CrlfStrict, Eol::Lf, Eol::Nul][choice % 5];
                let expected = self.line_ending(style);
                assert_eq!(real.search_eol(0, style), expected);
                let line = real.read_line(style).ok()??;
                let (at, length) = expected.unwrap();
                assert_eq!(*line, self.take(at + length)[..at]);
            }
            14 => {
                let end = if choice.is_multiple_of(2) { End::Front } else { End::Back };
                if size.is_multiple_of(2) { real.unfreeze(end) } else { real.freeze(end) }
            }
            _ => {
                COUNTDOWN.store(0, Relaxed);
                *self = Self::new();
            }
        }
        Some(())
    }
}

libfuzzer_sys::fuzz_target!(|calls: &[u8]| {
    // SAFETY: the hook gives blocks of libc's allocator.
    unsafe { hooks::set(Some(failing_malloc), None, None) };
    let mut pairs = [Pair::new(), Pair::new(), Pair::new()];
    for &[what, which, low, high, failing] in calls.as_chunks().0.iter().take(MOST_CALLS) {
        let (first, choice) = (usize::from(which) % 3, usize::from(which) / 6);
        let second = (first + 1 + usize::from(which) / 3 % 2) % 3;
        let [this, other] = pairs.get_disjoint_mut([first, second]).unwrap();
        COUNTDOWN.store(failing.into(), Relaxed);
        this.call(other, what, choice, u16::from_le_bytes([low, high]).into());
        COUNTDOWN.store(0, Relaxed);
        this.check();
        other.check();
        if this.model.len() > MOST_BYTES {
            break;
        }
    }
    pairs.iter().for_each(Pair::check);
    drop(pairs);
    assert_eq!(REFERENCES.load(Relaxed), 0);
});
