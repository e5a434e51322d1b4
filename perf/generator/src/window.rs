//! The closed loop's account: how many copies the forwarder owes, and how much more may be sent.

use std::num::NonZeroU16;

/// The most frames that are sent or received at once.
pub const BURST: usize = 32;
/// With fewer bursts in flight, the generator and the forwarder would take turns.
const LEAST_BURSTS_IN_FLIGHT: u64 = 4;

pub struct Window {
    copies: u64,
    fan_out: u64,
    burst: u64,
    pub sent: u64,
    pub received: u64,
    written_off: u64,
}

impl Window {
    /// `None` if one frame's copies do not fit.
    pub fn new(copies: u16, fan_out: NonZeroU16) -> Option<Self> {
        let (copies, fan_out) = (u64::from(copies), u64::from(fan_out.get()));
        let burst = (copies / fan_out / LEAST_BURSTS_IN_FLIGHT).clamp(1, BURST as u64);
        let window = Self { copies, fan_out, burst, sent: 0, received: 0, written_off: 0 };
        (fan_out <= copies).then_some(window)
    }

    fn owed(&self) -> u64 {
        (self.sent * self.fan_out).saturating_sub(self.received + self.written_off)
    }

    /// The frames to send now: a whole burst or none, since each costs the ring a cache line.
    pub fn next_burst(&self) -> usize {
        let fits = self.owed() + self.burst * self.fan_out <= self.copies;
        if fits { self.burst as usize } else { 0 }
    }

    /// Stops waiting for what is owed, since lost copies would otherwise close the window for good.
    pub fn write_off(&mut self) {
        self.written_off += self.owed();
    }

    pub fn lost(&self) -> i64 {
        (self.sent * self.fan_out).wrapping_sub(self.received) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(copies: u16, fan_out: u16) -> Option<Window> {
        Window::new(copies, NonZeroU16::new(fan_out)?)
    }

    #[test]
    fn it_opens_again_a_burst_at_a_time() {
        let mut window = window(2048, 4).unwrap();
        assert_eq!(window.next_burst(), 32);
        window.sent = 512;
        window.received = 127;
        assert_eq!(window.next_burst(), 0);
        window.received = 128;
        assert_eq!(window.next_burst(), 32);
    }

    #[test]
    fn a_narrow_window_has_smaller_bursts() {
        let mut window = window(64, 16).unwrap();
        (window.sent, window.received) = (4, 16);
        assert_eq!(window.next_burst(), 1);
    }

    #[test]
    fn one_frames_copies_must_fit() {
        assert!(window(15, 16).is_none());
        assert_eq!(window(16, 16).unwrap().next_burst(), 1);
    }

    #[test]
    fn copies_that_are_written_off_are_lost_unless_they_come_late() {
        let mut window = window(256, 4).unwrap();
        (window.sent, window.received) = (64, 6);
        window.write_off();
        assert_eq!((window.owed(), window.next_burst(), window.lost()), (0, 16, 250));
        window.received = 256;
        assert_eq!((window.owed(), window.next_burst(), window.lost()), (0, 16, 0));
    }

    #[test]
    fn surplus_copies_show_as_negative_loss() {
        let mut window = window(256, 1).unwrap();
        (window.sent, window.received) = (10, 12);
        assert_eq!((window.next_burst(), window.lost()), (32, -2));
    }
}
