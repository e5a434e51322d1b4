//! What a port sends and receives on.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Device {
    Tap(String),
    Interface(String),
    Xdp(String),
    VirtioUser(PathBuf),
    Vhost(PathBuf),
    /// In full and in lower case, as in `0000:3b:00.0`.
    Pci(String),
    /// A DPDK virtual device's name and its arguments, separated by commas.
    Vdev(String),
}

impl Device {
    /// The name of the Linux interface, for the devices that have one.
    pub fn interface(&self) -> Option<&str> {
        match self {
            Self::Tap(name) | Self::Interface(name) | Self::Xdp(name) => Some(name),
            _ => None,
        }
    }

    /// Whether both would claim one thing, even if by different drivers or with different arguments.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Vdev(a), Self::Vdev(b)) => a.split(',').next() == b.split(',').next(),
            _ => self == other || self.interface().is_some_and(|it| other.interface() == Some(it)),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tap(name) => write!(f, "tap:{name}"),
            Self::Interface(name) => write!(f, "interface:{name}"),
            Self::Xdp(name) => write!(f, "xdp:{name}"),
            Self::VirtioUser(path) => write!(f, "virtio-user:{}", path.display()),
            Self::Vhost(path) => write!(f, "vhost:{}", path.display()),
            Self::Pci(address) => write!(f, "pci:{address}"),
            Self::Vdev(arguments) => write!(f, "vdev:{arguments}"),
        }
    }
}
