//! One run of bytes in a buffer: a header, followed in the same block by the bytes or by what owns them.
//!
//! Invariants, on which every unsafe block here rests:
//! - `start` points at `len` initialised bytes and then `room` writable ones; it is null, with no room,
//!   while the bytes are still in a file.
//! - A block has one [`Chunk`] or place in a [`Ring`], which alone touches its cells, and any number of
//!   [`Pin`]s, which touch only the count. The last of them frees it.
//! - Bytes that a pin's holder can see are never written again.

mod ring;
#[cfg(test)]
mod tests;

use core::cell::{Cell, OnceCell};
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::{AtomicU32, Ordering};

pub use ring::Ring;
use ring::SeekHints;

use super::Reference;
use crate::buffer::segment::Segment;
use crate::mem::{Box, NoMemory, Shared, Vec, hooks};
use crate::sys::Errno;

/// The smallest block. It is also the largest that glibc serves from its per-thread cache.
const SMALLEST_BLOCK: usize = 1024;
const HEADER: usize = size_of::<Header>();

#[repr(C)]
struct Header {
    next: Cell<NonNull<Header>>,
    start: Cell<*mut u8>,
    len: Cell<usize>,
    room: Cell<usize>,
    /// Only the first chunk of a ring has any; see [`Ring::seek`].
    hints: Cell<Option<Box<SeekHints>>>,
    count: AtomicU32,
    /// Whether a [`Source`] follows the header, instead of the bytes.
    external: bool,
    /// Whether another buffer was ever given a view of the bytes.
    viewed: Cell<bool>,
    /// Whether the program may hold an address in the block, so that the bytes have to stay there.
    lent: Cell<bool>,
}

/// What keeps bytes alive that lie outside the chunk's own block.
enum Source {
    Program { _memory: Reference },
    OtherChunk { _chunk: Pin },
    File(FileRange),
}

struct FileRange {
    segment: Shared<Segment>,
    /// The offset in the segment just after the chunk's last byte.
    end: Cell<usize>,
    by_sendfile: bool,
    copy: OnceCell<Vec<u8>>,
}

/// One count of a block.
struct Pin(NonNull<Header>);

impl Drop for Pin {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this count keeps the block alive.
        let (count, external) = unsafe { (&self.0.as_ref().count, self.0.as_ref().external) };
        // Only the chunk makes pins, so a count of one cannot rise, and needs no locked instruction.
        if count.load(Ordering::Acquire) != 1 && count.fetch_sub(1, Ordering::AcqRel) != 1 {
            return;
        }
        // SAFETY: this was the last count. The source is moved out first, because its cleanup
        // function may never return.
        unsafe {
            let _source = external.then(|| self.0.add(1).cast::<Source>().read());
            hooks::free(self.0.cast().as_ptr());
        }
    }
}

/// A chunk that is in no ring.
pub struct Chunk(Pin);

impl Chunk {
    /// The capacity of the smallest block.
    pub const SMALLEST: usize = SMALLEST_BLOCK - HEADER;

    /// An empty chunk with room for exactly `capacity` bytes.
    #[inline]
    pub fn exactly(capacity: usize) -> Result<Self, NoMemory> {
        let block = Self::allocate(capacity, false)?;
        block.view().header().start.set(block.view().storage());
        block.view().header().room.set(capacity);
        Ok(block)
    }

    /// An empty chunk with room for `capacity` bytes or more. Blocks are powers of two, so that a
    /// buffer that is pulled up after each addition copies a linear amount in all.
    #[inline]
    pub fn at_least(capacity: usize) -> Result<Self, NoMemory> {
        let block = capacity.checked_add(HEADER).and_then(usize::checked_next_power_of_two);
        Self::exactly(block.ok_or(NoMemory)?.max(SMALLEST_BLOCK) - HEADER)
    }

    /// A chunk over the program's memory. `reference` runs only on success, so that a failed call
    /// causes no cleanup.
    pub fn referring(reference: impl FnOnce() -> Reference) -> Result<Self, NoMemory> {
        Self::external(|| {
            let memory = reference();
            let (start, len) = (memory.bytes().as_ptr(), memory.bytes().len());
            (start, len, Source::Program { _memory: memory })
        })
    }

    /// A chunk for the `len` bytes of `segment` that end at `end`, which stay in the file until loaded.
    pub fn in_file(
        segment: &Shared<Segment>,
        end: usize,
        len: usize,
        by_sendfile: bool,
    ) -> Result<Self, NoMemory> {
        let range =
            FileRange { segment: segment.clone(), end: Cell::new(end), by_sendfile, copy: OnceCell::new() };
        Self::external(|| (ptr::null(), len, Source::File(range)))
    }

    fn external(make: impl FnOnce() -> (*const u8, usize, Source)) -> Result<Self, NoMemory> {
        let chunk = ManuallyDrop::new(Self::allocate(size_of::<Source>(), true)?);
        let (start, len, source) = make();
        // SAFETY: the block has space for a source after the header, whose size keeps it aligned.
        unsafe { chunk.view().storage().cast::<Source>().write(source) };
        chunk.view().header().start.set(start.cast_mut());
        chunk.view().header().len.set(len);
        Ok(ManuallyDrop::into_inner(chunk))
    }

    #[inline]
    fn allocate(after_header: usize, external: bool) -> Result<Self, NoMemory> {
        let block = hooks::malloc(after_header.checked_add(HEADER).ok_or(NoMemory)?)?.cast::<Header>();
        let header = Header {
            next: Cell::new(block),
            start: Cell::new(ptr::null_mut()),
            len: Cell::new(0),
            room: Cell::new(0),
            hints: Cell::new(None),
            count: AtomicU32::new(1),
            external,
            viewed: Cell::new(false),
            lent: Cell::new(false),
        };
        // SAFETY: the block is new, large enough, and aligned to 8 bytes.
        unsafe { block.write(header) };
        Ok(Self(Pin(block)))
    }

    pub fn view(&self) -> ChunkRef<'_> {
        ChunkRef(self.0.0, PhantomData)
    }

    pub fn edit(&mut self) -> ChunkMut<'_> {
        ChunkMut(self.view())
    }
}

/// Shared access to a chunk.
#[derive(Clone, Copy)]
pub struct ChunkRef<'a>(NonNull<Header>, PhantomData<&'a Header>);

impl<'a> ChunkRef<'a> {
    #[inline]
    fn header(self) -> &'a Header {
        // SAFETY: the chunk or ring that this borrows from holds a count.
        unsafe { self.0.as_ref() }
    }

    fn storage(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    fn source(self) -> Option<&'a Source> {
        // SAFETY: an external chunk has a source there, which is never changed.
        self.header().external.then(|| unsafe { &*self.storage().cast::<Source>() })
    }

    #[inline]
    pub fn len(self) -> usize {
        self.header().len.get()
    }

    /// How many bytes fit after the present ones.
    #[inline]
    pub fn room(self) -> usize {
        self.header().room.get()
    }

    /// Where the next appended byte goes.
    #[inline]
    pub fn room_start(self) -> *mut u8 {
        self.header().start.get().wrapping_add(self.len())
    }

    /// Whether `written` lies at the start of the room.
    pub fn holds(self, written: &[u8]) -> bool {
        ptr::eq(written.as_ptr(), self.room_start()) && written.len() <= self.room()
    }

    /// How many bytes fit before the present ones.
    pub fn headroom(self) -> usize {
        let header = self.header();
        if header.external || header.viewed.get() {
            return 0;
        }
        header.start.get().addr() - self.storage().addr()
    }

    /// The size of the chunk's own storage.
    pub fn capacity(self) -> usize {
        if self.header().external { 0 } else { self.headroom() + self.len() + self.room() }
    }

    /// The bytes; none while they are still in a file.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        let start = self.header().start.get();
        if start.is_null() {
            return &[];
        }
        // SAFETY: the first invariant; changing the bytes needs a `ChunkMut`, which excludes this borrow.
        unsafe { slice::from_raw_parts(start, self.len()) }
    }

    /// Notes that the program is given an address in this chunk.
    #[inline]
    pub fn lend(self) {
        self.header().lent.set(true);
    }

    /// The size of the storage that copying the bytes elsewhere would free, if they may be moved.
    #[inline]
    pub fn movable_capacity(self) -> usize {
        if self.header().lent.get() || self.header().viewed.get() { 0 } else { self.capacity() }
    }

    /// Whether the bytes may be moved, and fill no more than half of their storage.
    #[inline]
    pub fn is_sparse(self) -> bool {
        self.len() <= self.movable_capacity() / 2
    }

    #[inline]
    fn unloaded(self) -> Option<&'a FileRange> {
        match self.source()? {
            Source::File(range) if self.header().start.get().is_null() => Some(range),
            _ => None,
        }
    }

    /// The segment and the offset in it, if the bytes are still in a file.
    #[inline]
    pub fn file(self) -> Option<(&'a Segment, usize)> {
        self.unloaded().map(|range| (&*range.segment, range.end.get() - self.len()))
    }

    /// Whether the bytes are still in a file, and may leave it by `sendfile`.
    pub fn awaits_sendfile(self) -> bool {
        self.unloaded().is_some_and(|range| range.by_sendfile)
    }

    /// Brings bytes that are still in a file into memory.
    pub fn load(self) -> Result<(), Errno> {
        if let Some(range) = self.unloaded() {
            let offset = range.end.get() - self.len();
            let bytes = match range.segment.snapshot() {
                Some(all) => all.get(offset..range.end.get()).ok_or(Errno::INVAL)?,
                None => {
                    let copy = range.segment.copy(offset, self.len())?;
                    &range.copy.get_or_init(|| copy)[..]
                }
            };
            self.header().start.set(bytes.as_ptr().cast_mut());
        }
        Ok(())
    }

    /// Copies the bytes from `offset` that fill `target`, without loading the chunk.
    #[inline]
    pub fn copy_to(self, offset: usize, target: &mut [u8]) -> Result<(), Errno> {
        if let Some((segment, start)) = self.file() {
            return segment.read(start + offset, target);
        }
        target.copy_from_slice(self.bytes().get(offset..offset + target.len()).ok_or(Errno::INVAL)?);
        Ok(())
    }

    /// Whether this is a view of another buffer's chunk.
    pub fn is_view(self) -> bool {
        matches!(self.source(), Some(Source::OtherChunk { .. }))
    }

    /// A second chunk over the same bytes.
    pub fn share(self) -> Result<Chunk, NoMemory> {
        let header = self.header();
        if let Some(range) = self.unloaded() {
            return Chunk::in_file(&range.segment, range.end.get(), self.len(), range.by_sendfile);
        }
        if header.count.load(Ordering::Relaxed) == u32::MAX {
            return Err(NoMemory);
        }
        Chunk::external(|| {
            header.viewed.set(true);
            header.count.fetch_add(1, Ordering::Relaxed);
            (header.start.get(), self.len(), Source::OtherChunk { _chunk: Pin(self.0) })
        })
    }
}

/// Exclusive access to a chunk.
pub struct ChunkMut<'a>(ChunkRef<'a>);

impl ChunkMut<'_> {
    #[inline]
    pub fn view(&self) -> ChunkRef<'_> {
        self.0
    }

    #[inline]
    fn grow(&mut self, count: usize) {
        let header = self.0.header();
        header.len.set(header.len.get() + count);
        header.room.set(header.room.get() - count);
    }

    /// Appends as much of `bytes` as fits, and returns the rest.
    #[inline]
    pub fn append<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        let (fitting, rest) = bytes.split_at(bytes.len().min(self.0.room()));
        let target = self.0.room_start();
        self.grow(fitting.len());
        // SAFETY: the room is writable. A program may pass bytes that it wrote there itself, so
        // the two may overlap.
        unsafe { ptr::copy(fitting.as_ptr(), target, fitting.len()) };
        rest
    }

    /// Puts as much of the end of `bytes` in front as fits, and returns the rest.
    pub fn prepend<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        let (rest, fitting) = bytes.split_at(bytes.len().saturating_sub(self.0.headroom()));
        let header = self.0.header();
        header.start.set(header.start.get().wrapping_sub(fitting.len()));
        header.len.set(header.len.get() + fitting.len());
        // SAFETY: the headroom is the chunk's own storage, and no view covers it.
        unsafe { ptr::copy(fitting.as_ptr(), header.start.get(), fitting.len()) };
        rest
    }

    /// Moves the bytes of a smallest chunk back to put all of `bytes` in front, and says whether it could.
    #[inline]
    pub fn insert_in_front(&mut self, bytes: &[u8]) -> bool {
        let (header, len) = (self.0.header(), self.0.len());
        if header.external || header.viewed.get() || len > Chunk::SMALLEST || bytes.len() > self.0.room() {
            return false;
        }
        let start = header.start.get();
        // SAFETY: the storage is the chunk's own, has room for both, and no view covers it.
        unsafe {
            ptr::copy(start, start.add(bytes.len()), len);
            ptr::copy(bytes.as_ptr(), start, bytes.len());
        }
        self.grow(bytes.len());
        true
    }

    /// Turns an empty chunk's room into headroom.
    pub fn make_headroom(&mut self) {
        let header = self.0.header();
        if header.len.get() == 0 {
            header.start.set(header.start.get().wrapping_add(header.room.replace(0)));
        }
    }

    /// Drops up to `count` bytes from the front.
    #[inline]
    pub fn consume(&mut self, count: usize) {
        let header = self.0.header();
        let count = count.min(header.len.get());
        header.len.set(header.len.get() - count);
        if !header.start.get().is_null() {
            header.start.set(header.start.get().wrapping_add(count));
        }
    }

    /// Lets `write` fill the room from its start; it returns the part that it filled, which is appended.
    pub fn fill<E>(
        &mut self,
        write: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<&[u8], E>,
    ) -> Result<usize, E> {
        let room = match self.0.room() {
            0 => &mut [],
            // SAFETY: the room is writable, and no slice of bytes covers it.
            room => unsafe { slice::from_raw_parts_mut(self.0.room_start().cast(), room) },
        };
        let written = write(room)?;
        Ok(if self.commit(written) { written.len() } else { 0 })
    }

    /// Appends `written` where it lies, if that is the start of the room. Being a slice, it is initialised.
    pub fn commit(&mut self, written: &[u8]) -> bool {
        let fits = self.0.holds(written);
        if fits {
            self.grow(written.len());
        }
        fits
    }
}
