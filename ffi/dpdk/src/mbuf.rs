//! Packet buffers. This is the only module that touches the fields of `rte_mbuf`.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicU16, Ordering};

use arrayvec::ArrayVec;
use dpdk_sys as sys;

/// Room before the data of a new buffer.
pub const HEADROOM: usize = sys::RTE_PKTMBUF_HEADROOM as usize;

/// One counted reference to a live mbuf.
#[repr(transparent)]
struct Reference(NonNull<sys::rte_mbuf>);

// SAFETY: any thread may free an mbuf, and reference counts above one change atomically.
unsafe impl Send for Reference {}

macro_rules! fields {
    ($($name:ident: $type:ty = $offset:ident;)+) => {$(
        #[inline(always)]
        fn $name(&self) -> *mut $type {
            self.0.as_ptr().wrapping_byte_add(sys::$offset).cast()
        }
    )+};
}

impl Reference {
    fields! {
        buf_addr: *mut u8 = FANWIRE_MBUF_BUF_ADDR;
        buf_len: u16 = FANWIRE_MBUF_BUF_LEN;
        data_len: u16 = FANWIRE_MBUF_DATA_LEN;
        data_off: u16 = FANWIRE_MBUF_DATA_OFF;
        nb_segs: u16 = FANWIRE_MBUF_NB_SEGS;
        next: *mut sys::rte_mbuf = FANWIRE_MBUF_NEXT;
        ol_flags: u64 = FANWIRE_MBUF_OL_FLAGS;
        pkt_len: u32 = FANWIRE_MBUF_PKT_LEN;
        refcnt: u16 = FANWIRE_MBUF_REFCNT;
    }

    /// The first segment's data. Pool memory is mapped zeroed, so no byte is uninitialised.
    #[inline(always)]
    fn data(&self) -> *mut [u8] {
        // SAFETY: the mbuf is live, and these fields change only through a unique reference.
        unsafe {
            let start = (*self.buf_addr()).add(usize::from(*self.data_off()));
            std::ptr::slice_from_raw_parts_mut(start, usize::from(*self.data_len()))
        }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // SAFETY: we own one reference and release it once. Its pool is never freed.
        unsafe { sys::rte_pktmbuf_free(self.0.as_ptr()) }
    }
}

/// A type that owns one reference to an mbuf, and is laid out as a pointer to it.
///
/// # Safety
/// Only for transparent wrappers of such a reference.
pub unsafe trait Buffer {}
// SAFETY: a transparent `Reference`.
unsafe impl Buffer for Mbuf {}
// SAFETY: a transparent `Reference`.
unsafe impl Buffer for Outgoing {}

/// Empties `batch` with one call into DPDK.
#[inline]
pub fn free_all<B: Buffer, const N: usize>(batch: &mut ArrayVec<B, N>) {
    if !batch.is_empty() {
        // SAFETY: the elements are owned mbuf pointers, and are forgotten once DPDK has them.
        unsafe {
            sys::rte_pktmbuf_free_bulk(batch.as_mut_ptr().cast(), batch.len() as u32);
            batch.set_len(0);
        }
    }
}

/// Starts loading the cache line at `address`.
#[inline(always)]
pub fn prefetch<T: ?Sized>(address: &T) {
    let address = std::ptr::from_ref(address).cast::<i8>();
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a hint, which reads nothing. SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The only reference to an mbuf, hence writable. It dereferences to its first segment's data.
#[repr(transparent)]
pub struct Mbuf(Reference);

impl Mbuf {
    /// Sets only the fields that a driver reads to send it. A pool keeps the rest of its buffers
    /// as they need to be: one segment, with one reference.
    ///
    /// # Safety
    /// `raw` has just been taken from a pool whose buffers hold `length` bytes after the headroom.
    #[inline(always)]
    pub(crate) unsafe fn from_pool(raw: NonNull<sys::rte_mbuf>, length: usize) -> Self {
        let mut mbuf = Self(Reference(raw));
        // SAFETY: the mbuf is ours alone, and the caller vouches for the length.
        unsafe {
            *mbuf.0.data_off() = HEADROOM as u16;
            *mbuf.0.ol_flags() = 0;
            mbuf.set_len(length);
        }
        mbuf
    }

    /// Whether a driver spread a frame that was too long over several buffers.
    #[inline]
    pub fn is_chained(&self) -> bool {
        // SAFETY: the mbuf is live.
        unsafe { *self.0.nb_segs() != 1 }
    }

    /// Makes the data `length` bytes long, from where it starts now, and returns it, if that fits.
    #[inline(always)]
    pub fn resize(&mut self, length: usize) -> Option<&mut [u8]> {
        let start = self.0.data().cast();
        // SAFETY: the mbuf is ours alone, and the data stays inside its buffer.
        unsafe {
            (length <= usize::from(*self.0.buf_len() - *self.0.data_off())).then(|| {
                self.set_len(length);
                slice::from_raw_parts_mut(start, length)
            })
        }
    }

    /// Keeps a part of the data, or as much of that part as there is.
    #[inline]
    pub fn narrow(&mut self, keep: Range<usize>) {
        let end = keep.end.min(self.len());
        let start = keep.start.min(end);
        // SAFETY: the mbuf is ours alone, and the new data lies inside the old.
        unsafe {
            *self.0.data_off() += start as u16;
            self.set_len(end - start);
        }
    }

    /// Extends the data at the front, and returns the new bytes.
    #[inline]
    pub fn prepend(&mut self, length: usize) -> Option<&mut [u8]> {
        self.rewrap(length, 0..self.len())
    }

    /// Keeps a part of the data behind `length` new bytes, and returns those. Changes nothing if
    /// there is no room for them, or no such part.
    #[inline(always)]
    pub fn rewrap(&mut self, length: usize, keep: Range<usize>) -> Option<&mut [u8]> {
        let kept = self.get(keep.clone())?.len();
        // SAFETY: the mbuf is ours alone. The data ends within the old, and starts in the buffer.
        unsafe {
            let start = (usize::from(*self.0.data_off()) + keep.start).checked_sub(length)?;
            let front = (*self.0.buf_addr()).add(start);
            *self.0.data_off() = start as u16;
            self.set_len(kept + length);
            // vhost marks what it receives with transmit offloads, for headers that have now moved.
            *self.0.ol_flags() &= sys::FANWIRE_MBUF_ATTACHED;
            Some(slice::from_raw_parts_mut(front, length))
        }
    }

    /// # Safety
    /// The buffer has `length` bytes from the start of the data.
    #[inline]
    unsafe fn set_len(&mut self, length: usize) {
        // SAFETY: the mbuf is ours alone.
        unsafe {
            *self.0.data_len() = length as u16;
            *self.0.pkt_len() = length as u32;
        }
    }

    /// Trades the right to write for the right to send the data behind many headers. A chained
    /// mbuf is given back.
    #[inline]
    pub fn share(self) -> Result<SharedMbuf, Self> {
        self.share_with(CREDIT.into())
    }

    /// As [`Self::share`], for `others` calls of [`SharedMbuf::chain`]. If all are made, and then
    /// [`SharedMbuf::chain_last`], it takes no atomic operation.
    #[inline]
    pub fn share_with(self, others: usize) -> Result<SharedMbuf, Self> {
        if self.is_chained() || others > CREDIT.into() {
            return Err(self);
        }
        let credit = others as u16;
        // SAFETY: the mbuf is ours alone until the first `chain`.
        unsafe { *self.0.refcnt() = 1 + credit };
        Ok(SharedMbuf { reference: self.0, credit })
    }
}

impl Deref for Mbuf {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the data lives as long as our reference, and only `&mut self` can change it.
        unsafe { &*self.0.data() }
    }
}

impl DerefMut for Mbuf {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mbuf is ours alone.
        unsafe { &mut *self.0.data() }
    }
}

/// References taken in advance, so that a packet costs one atomic operation and not one a copy.
const CREDIT: u16 = 16_384;

/// A read-only payload of one segment, which any number of outgoing frames may end with.
pub struct SharedMbuf {
    reference: Reference,
    /// References that we hold besides `reference`.
    credit: u16,
}

impl SharedMbuf {
    /// A frame of `header` and then this payload, for a device that can send chains. `header` is
    /// given back if it is a chain already, or if too many frames have this payload.
    #[inline]
    pub fn chain(&mut self, header: Mbuf) -> Result<Outgoing, Mbuf> {
        if self.credit == 0 || header.is_chained() {
            return Err(header);
        }
        self.credit -= 1;
        // SAFETY: the header is ours alone. It takes over one of our references, which DPDK
        // releases when it frees the chain segment by segment.
        unsafe {
            *header.0.next() = self.reference.0.as_ptr();
            *header.0.nb_segs() = 2;
            *header.0.pkt_len() += self.len() as u32;
        }
        Ok(Outgoing(header.0))
    }

    /// As [`Self::chain`], with our own reference.
    #[inline]
    pub fn chain_last(self, header: Mbuf) -> Result<Outgoing, Mbuf> {
        if header.is_chained() {
            return Err(header);
        }
        let mut this = ManuallyDrop::new(self);
        this.return_credit();
        this.credit = 1;
        this.chain(header)
    }

    /// This payload as a whole frame, any number of times. `None` while too many frames have it.
    #[inline]
    pub fn repeat(&mut self) -> Option<Outgoing> {
        if self.credit == 0 {
            let more = |count: u16| count.checked_add(CREDIT);
            self.count().fetch_update(Ordering::AcqRel, Ordering::Acquire, more).ok()?;
            self.credit = CREDIT;
        }
        self.credit -= 1;
        Some(Outgoing(Reference(self.reference.0)))
    }

    /// Our own reference, so that it can be freed in bulk.
    #[inline]
    pub fn into_outgoing(self) -> Outgoing {
        let mut this = ManuallyDrop::new(self);
        this.return_credit();
        Outgoing(Reference(this.reference.0))
    }

    #[inline]
    fn return_credit(&mut self) {
        if self.credit > 0 {
            self.count().fetch_sub(self.credit, Ordering::AcqRel);
        }
    }

    #[inline]
    fn count(&self) -> &AtomicU16 {
        // SAFETY: the count is aligned and live, and DPDK changes it atomically while it is above
        // one. `reference` keeps it above zero.
        unsafe { AtomicU16::from_ptr(self.reference.refcnt()) }
    }
}

impl Drop for SharedMbuf {
    fn drop(&mut self) {
        self.return_credit();
    }
}

impl Deref for SharedMbuf {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the data lives as long as our reference, and no holder can write to it.
        unsafe { &*self.reference.data() }
    }
}

/// A finished frame, which can only be read, sent or freed.
#[repr(transparent)]
pub struct Outgoing(Reference);

impl Outgoing {
    /// Of all its segments.
    #[inline]
    pub fn size(&self) -> usize {
        // SAFETY: the mbuf is live.
        unsafe { *self.0.pkt_len() as usize }
    }

    #[inline]
    pub fn segments(&self) -> impl Iterator<Item = &[u8]> {
        let mut next = Some(self.0.0);
        std::iter::from_fn(move || {
            let segment = ManuallyDrop::new(Reference(next?));
            // SAFETY: our reference keeps the whole chain alive and unchanged.
            unsafe {
                next = NonNull::new(*segment.next());
                Some(&*segment.data())
            }
        })
    }

    pub fn to_vec(&self) -> Vec<u8> {
        Vec::from_iter(self.segments()).concat()
    }
}

impl From<Mbuf> for Outgoing {
    #[inline]
    fn from(mbuf: Mbuf) -> Self {
        Self(mbuf.0)
    }
}
