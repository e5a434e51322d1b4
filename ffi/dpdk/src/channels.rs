//! The kernel's queues on an interface, which DPDK's AF_XDP driver has to be told.

use std::ffi::c_char;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;

const ETHTOOL_GCHANNELS: u32 = 0x3c;

/// `struct ethtool_channels`.
#[derive(Default)]
#[repr(C)]
struct Channels {
    command: u32,
    maxima: [u32; 4],
    rx: u32,
    tx: u32,
    other: u32,
    combined: u32,
}

/// `None` if the interface's driver does not say.
pub fn kernel_receive_queues(interface: &str) -> Option<u16> {
    let mut channels = Channels { command: ETHTOOL_GCHANNELS, ..Channels::default() };
    let mut ifr_name = [0; libc::IFNAMSIZ];
    for (slot, byte) in ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes()) {
        *slot = byte as c_char;
    }
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_data: (&raw mut channels).cast() };
    let mut request = libc::ifreq { ifr_name, ifr_ifru };
    let socket = UnixDatagram::unbound().ok()?;
    // SAFETY: the name ends in a zero, and the kernel writes only to `channels`, which has the
    // layout that this command expects.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL, &raw mut request) };
    u16::try_from(channels.rx + channels.combined).ok().filter(|count| status == 0 && *count > 0)
}
