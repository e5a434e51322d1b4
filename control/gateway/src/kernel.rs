//! The kernel's side of the devices that have one, by netlink.

use fanwire_config::Device;
use fanwire_workers::DeviceSpec;
use futures_util::TryStreamExt;
use rtnetlink::packet_route::link::{LinkAttribute, LinkFlags, LinkMessage};
use rtnetlink::{Handle, LinkUnspec};

use crate::Error;

/// Frames that a tap holds while its worker sleeps or waits for the core.
const TAP_QUEUE: u32 = 16_384;

#[derive(Clone)]
pub(crate) struct Kernel(Handle);

impl Kernel {
    pub(crate) async fn connect() -> Result<Self, Error> {
        let (connection, handle, _) = rtnetlink::new_connection().map_err(Error::Runtime)?;
        tokio::spawn(connection);
        Ok(Self(handle))
    }

    /// Interfaces that are someone else's change only as far as they must.
    pub(crate) async fn prepare_existing(&self, specs: &[DeviceSpec]) -> Result<(), Error> {
        for spec in specs {
            let (Device::Interface(name) | Device::Xdp(name)) = &spec.device else { continue };
            let link = self.link(name).await.map_err(|cause| failure(name, spec, cause))?;
            let mtu = link.attributes.iter().find_map(|attribute| match attribute {
                LinkAttribute::Mtu(mtu) => Some(*mtu),
                _ => None,
            });
            let mtu = mtu.unwrap_or_default();
            if mtu < spec.mtu.into() || !link.header.flags.contains(LinkFlags::Up) {
                let mtu = mtu.max(spec.mtu.into());
                tracing::info!(interface = name, mtu, "bringing the interface up");
                let change = LinkUnspec::new_with_index(link.header.index).mtu(mtu).up().build();
                self.change(change).await.map_err(|cause| failure(name, spec, cause))?;
            }
        }
        Ok(())
    }

    pub(crate) async fn prepare_taps(&self, specs: &[DeviceSpec]) -> Result<(), Error> {
        for spec in specs {
            let Device::Tap(name) = &spec.device else { continue };
            let change = LinkUnspec::new_with_name(name).mtu(spec.mtu.into()).up();
            let change =
                change.append_extra_attribute(LinkAttribute::TxQueueLen(TAP_QUEUE)).build();
            self.change(change).await.map_err(|cause| failure(name, spec, cause))?;
        }
        Ok(())
    }

    /// Frames that the kernel dropped because a tap's queue was full, which its driver never sees.
    pub(crate) async fn missed(&self, device: &Device) -> u64 {
        let Device::Tap(name) = device else { return 0 };
        // A tap that has been moved to another namespace cannot be asked.
        let attributes = self.link(name).await.map(|link| link.attributes).unwrap_or_default();
        let dropped = attributes.iter().find_map(|attribute| match attribute {
            LinkAttribute::Stats64(stats) => Some(stats.tx_dropped),
            _ => None,
        });
        dropped.unwrap_or(0)
    }

    async fn link(&self, name: &str) -> Result<LinkMessage, rtnetlink::Error> {
        let mut links = self.0.link().get().match_name(name.to_owned()).execute();
        links.try_next().await?.ok_or(rtnetlink::Error::RequestFailed)
    }

    async fn change(&self, change: LinkMessage) -> Result<(), rtnetlink::Error> {
        self.0.link().set(change).execute().await
    }
}

fn failure(name: &str, spec: &DeviceSpec, cause: rtnetlink::Error) -> Error {
    let cause = match cause {
        rtnetlink::Error::NetlinkError(refusal) => refusal.to_io().to_string(),
        other => other.to_string(),
    };
    Error::Interface { name: name.into(), mtu: spec.mtu, cause }
}
