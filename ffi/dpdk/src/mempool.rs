//! Pools of packet buffers.

use std::ptr::{self, NonNull};

use arrayvec::ArrayVec;
use dpdk_sys as sys;

use crate::eal::control_lock;
use crate::error::{c_string, check};
use crate::{Eal, Error, HEADROOM, Mbuf};

const ANY_SOCKET: i32 = -1;

#[derive(Clone, Debug)]
pub struct PoolSettings {
    pub name: String,
    pub buffers: u32,
    /// What a buffer holds after its headroom.
    pub frame_bytes: u16,
    /// Buffers that each registered thread keeps to itself. It may hold half as many again.
    pub cache: u32,
    /// Whether hardware reads the buffers. If not, they are packed across page boundaries, which
    /// AF_XDP assumes and which spreads them over the processor's cache sets.
    pub for_dma: bool,
}

impl PoolSettings {
    /// An upper bound, with the pool's own overhead.
    pub fn bytes(&self) -> usize {
        let overhead = 512;
        self.buffers as usize * (self.buffer_bytes() + overhead)
    }

    fn buffer_bytes(&self) -> usize {
        sys::FANWIRE_MBUF_SIZE + HEADROOM + usize::from(self.frame_bytes)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mempool(NonNull<sys::rte_mempool>);

// SAFETY: a pool is never freed, and its default ring serves many producers and consumers.
unsafe impl Send for Mempool {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mempool {}

impl Mempool {
    pub fn create(_: Eal, settings: &PoolSettings) -> Result<Self, Error> {
        const STEP: &str = "allocating packet buffers";
        let _lock = control_lock();
        let name = c_string(&settings.name)?;
        let mut private = sys::rte_pktmbuf_pool_private {
            mbuf_data_room_size: settings.frame_bytes.saturating_add(HEADROOM as u16),
            ..Default::default()
        };
        // SAFETY: the name is a C string, which DPDK copies.
        let pool = unsafe {
            sys::rte_mempool_create_empty(
                name.as_ptr(),
                settings.buffers,
                settings.buffer_bytes() as u32,
                settings.cache,
                size_of_val(&private) as u32,
                ANY_SOCKET,
                if settings.for_dma { 0 } else { sys::FANWIRE_MEMPOOL_NO_IOVA_CONTIG },
            )
        };
        let pool = Self(NonNull::new(pool).ok_or_else(|| Error::last(STEP))?);
        // SAFETY: the steps of `rte_pktmbuf_pool_create`, which takes no flags, on a pool that no
        // one else has yet. Its objects are large enough for an mbuf and the stated room.
        unsafe {
            let ops = sys::rte_mbuf_best_mempool_ops();
            check(STEP, sys::rte_mempool_set_ops_byname(pool.raw(), ops, ptr::null_mut()))?;
            sys::rte_pktmbuf_pool_init(pool.raw(), (&raw mut private).cast());
            check(STEP, sys::rte_mempool_populate_default(pool.raw()))?;
            sys::rte_mempool_obj_iter(pool.raw(), Some(sys::rte_pktmbuf_init), ptr::null_mut());
        }
        Ok(pool)
    }

    /// Fills `batch` with empty buffers, or leaves it as it is if the pool has too few.
    #[inline]
    pub fn fill<const N: usize>(self, batch: &mut ArrayVec<Mbuf, N>) {
        let (held, wanted) = (batch.len(), batch.remaining_capacity());
        // SAFETY: `Mbuf` is a transparent pointer, there is room for `wanted` after `held`, and on
        // success all of them are new buffers that only we have.
        unsafe {
            let room = batch.as_mut_ptr().add(held).cast();
            if sys::rte_pktmbuf_alloc_bulk(self.raw(), room, wanted as u32) == 0 {
                batch.set_len(N);
            }
        }
    }

    /// One buffer, for the slow path.
    pub fn allocate(self) -> Option<Mbuf> {
        let mut one = ArrayVec::<_, 1>::new();
        self.fill(&mut one);
        one.pop()
    }

    /// Buffers in threads' caches count as free. Exact only while the pool is at rest.
    pub fn in_use(self) -> u32 {
        // SAFETY: the pool is live.
        unsafe { sys::rte_mempool_in_use_count(self.raw()) }
    }

    pub(crate) fn raw(self) -> *mut sys::rte_mempool {
        self.0.as_ptr()
    }
}
