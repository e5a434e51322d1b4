//! A device's queues. Each has one owner, so none needs a lock.

use std::ffi::c_void;
use std::{ptr, slice};

use arrayvec::ArrayVec;
use dpdk_sys as sys;

use crate::device::Claim;
use crate::{Error, Mbuf, Outgoing};

pub struct RxQueue(pub(crate) Claim);

impl RxQueue {
    /// Adds what has arrived to `batch`.
    #[inline]
    pub fn receive<const N: usize>(&mut self, batch: &mut ArrayVec<Mbuf, N>) {
        let (held, room) = (batch.len(), batch.remaining_capacity() as u16);
        // SAFETY: the queue is ours alone. `Mbuf` is a transparent pointer, and the driver writes
        // at most `room` of them, each a buffer that it gives up.
        unsafe {
            let free = batch.as_mut_ptr().add(held).cast();
            let count = sys::rte_eth_rx_burst(self.0.port, self.0.queue, free, room);
            batch.set_len(held + usize::from(count));
        }
    }

    /// Has DPDK show `callback` every later burst, whoever owns the queue then.
    pub fn on_receive<F>(&mut self, callback: F) -> Result<(), Error>
    where
        F: FnMut(&mut [Mbuf]) + Send + 'static,
    {
        unsafe extern "C" fn call<F: FnMut(&mut [Mbuf])>(
            _port: u16,
            _queue: u16,
            frames: *mut *mut sys::rte_mbuf,
            count: u16,
            _room: u16,
            callback: *mut c_void,
        ) -> u16 {
            // SAFETY: `callback` is the leaked `F`, which only the queue's one owner runs, and
            // `frames` holds `count` buffers that the driver has given up.
            unsafe {
                (*callback.cast::<F>())(slice::from_raw_parts_mut(frames.cast(), count.into()))
            };
            count
        }
        let callback = Box::into_raw(Box::new(callback)).cast();
        // SAFETY: the queue is ours alone, and `callback` lives for ever.
        let added = unsafe {
            sys::rte_eth_add_rx_callback(self.0.port, self.0.queue, Some(call::<F>), callback)
        };
        if added.is_null() { Err(Error::last("adding a receive callback")) } else { Ok(()) }
    }
}

pub struct TxQueue(pub(crate) Claim);

impl TxQueue {
    /// Sends from the front of `batch`, and leaves in it what the device did not take.
    #[inline]
    pub fn transmit<const N: usize>(&mut self, batch: &mut ArrayVec<Outgoing, N>) {
        let (frames, count) = (batch.as_mut_ptr(), batch.len());
        // SAFETY: the queue is ours alone. `Outgoing` is a transparent pointer; the driver takes
        // over the first `sent`, which are then overwritten or forgotten.
        unsafe {
            let sent =
                sys::rte_eth_tx_burst(self.0.port, self.0.queue, frames.cast(), count as u16);
            let unsent = count - usize::from(sent);
            if unsent > 0 {
                ptr::copy(frames.add(sent.into()), frames, unsent);
            }
            batch.set_len(unsent);
        }
    }

    /// Has DPDK show `callback` every later burst before the driver gets it.
    pub fn on_transmit<F>(&mut self, callback: F) -> Result<(), Error>
    where
        F: FnMut(&[Outgoing]) + Send + 'static,
    {
        unsafe extern "C" fn call<F: FnMut(&[Outgoing])>(
            _port: u16,
            _queue: u16,
            frames: *mut *mut sys::rte_mbuf,
            count: u16,
            callback: *mut c_void,
        ) -> u16 {
            // SAFETY: `callback` is the leaked `F`, which only the queue's one owner runs, and
            // `frames` is the batch that `transmit` was given.
            unsafe { (*callback.cast::<F>())(slice::from_raw_parts(frames.cast(), count.into())) };
            count
        }
        let callback = Box::into_raw(Box::new(callback)).cast();
        // SAFETY: the queue is ours alone, and `callback` lives for ever.
        let added = unsafe {
            sys::rte_eth_add_tx_callback(self.0.port, self.0.queue, Some(call::<F>), callback)
        };
        if added.is_null() { Err(Error::last("adding a transmit callback")) } else { Ok(()) }
    }
}
