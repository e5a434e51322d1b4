//! New buffers for frames to send, taken from a pool in bulk.

use std::ptr::NonNull;

use arrayvec::ArrayVec;
use dpdk_sys as sys;

use crate::{HEADROOM, Mbuf, Mempool};

const BULK: usize = 64;

/// DPDK's allocator resets a dozen fields of each buffer. This sets four, as it hands one out.
pub struct Stock {
    pool: Mempool,
    /// What a buffer holds after its headroom.
    room: usize,
    blanks: ArrayVec<NonNull<sys::rte_mbuf>, BULK>,
}

impl Stock {
    pub fn new(pool: Mempool) -> Self {
        // SAFETY: the pool is live, and holds packet buffers.
        let buffer = unsafe { sys::rte_pktmbuf_data_room_size(pool.raw()) };
        Self { pool, room: usize::from(buffer) - HEADROOM, blanks: ArrayVec::new() }
    }

    /// A buffer with `length` bytes of no meaning, unless they do not fit or the pool is dry.
    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Option<Mbuf> {
        if length > self.room {
            return None;
        }
        let blank = self.blanks.pop().or_else(|| self.refill())?;
        // SAFETY: it comes from the pool, and the length fits.
        Some(unsafe { Mbuf::from_pool(blank, length) })
    }

    #[cold]
    fn refill(&mut self) -> Option<NonNull<sys::rte_mbuf>> {
        let room = self.blanks.as_mut_ptr().cast();
        // SAFETY: there is room for `BULK` pointers, and on success DPDK has written them all.
        unsafe {
            if sys::rte_mempool_get_bulk(self.pool.raw(), room, BULK as u32) == 0 {
                self.blanks.set_len(BULK);
            }
        }
        self.blanks.pop()
    }

    /// Gives the pool back what has not been handed out.
    pub fn clear(&mut self) {
        if !self.blanks.is_empty() {
            let (blanks, count) = (self.blanks.as_ptr().cast(), self.blanks.len() as u32);
            // SAFETY: they are the pool's own, untouched, and forgotten here.
            unsafe { sys::rte_mempool_put_bulk(self.pool.raw(), blanks, count) };
            self.blanks.clear();
        }
    }
}

impl Drop for Stock {
    fn drop(&mut self) {
        self.clear();
    }
}
