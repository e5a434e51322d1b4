//! Gateways stop, crash and come back.

use anyhow::Result;
use fanwire_api::views::{Lsp, Route};
use fanwire_lab::demo::TRIANGLE;
use fanwire_lab::{Gateway, Lab};

use crate::support::{
    GROUP, Pair, join_across, start_fabric, wait_for_deliveries, wait_for_egresses, wait_for_path,
};

/// The lab may connect a restarted gateway's tap only after its first queries are gone.
const PAIR: Pair = Pair { east_lan: "querier: {interval: 40s, response: 1s}", ..Pair::DEFAULT };

fn a_stream_resumes_after(end: fn(&Gateway) -> Result<()>) -> Result<()> {
    let lab = PAIR.start()?;
    let (mut viewer, mut sender) = (join_across(&lab, GROUP)?, lab.host("sender").sender(GROUP)?);
    lab.stream(&mut sender, 100, &mut [&mut viewer])?;

    end(lab.gateway("east"))?;
    wait_for_egresses(&lab, "west", GROUP, &[])?;
    lab.gateway("east").start()?;
    wait_for_one_database(&lab)?;
    lab.stream(&mut sender, 100, &mut [&mut viewer])?;

    end(lab.gateway("west"))?;
    lab.gateway("west").start()?;
    wait_for_one_database(&lab)?;
    lab.stream(&mut sender, 100, &mut [&mut viewer])
}

/// Until then, the path could rest on LSPs from before the restart.
fn wait_for_one_database(lab: &Lab) -> Result<()> {
    lab.wait_for_fabric()?;
    wait_for_deliveries(lab, "east", GROUP, &["lan"])?;
    let versions = |name| -> Result<Vec<_>> {
        let lsps = lab.gateway(name).show::<Lsp>()?.into_iter();
        Ok(lsps.map(|lsp| (lsp.lsp_id, lsp.sequence, lsp.checksum)).collect())
    };
    lab.wait_until("the databases agree", || Ok(versions("west")? == versions("east")?))?;
    wait_for_path(lab, GROUP)
}

#[test]
fn a_stream_resumes_after_a_restart() -> Result<()> {
    a_stream_resumes_after(Gateway::stop)
}

#[test]
fn a_stream_resumes_after_a_crash() -> Result<()> {
    a_stream_resumes_after(Gateway::kill)
}

#[test]
fn a_stream_goes_round_a_cut_link() -> Result<()> {
    let lab = start_fabric(&TRIANGLE.topology.replace("on-query", "eager"))?;
    let (mut viewer, mut sender) =
        (lab.host("viewer").join(GROUP)?, lab.host("sender").sender(GROUP)?);
    wait_for_deliveries(&lab, "r21", GROUP, &["lan"])?;
    wait_for_egresses(&lab, "r22", GROUP, &[21])?;
    lab.stream(&mut sender, 100, &mut [&mut viewer])?;

    let r22 = lab.gateway("r22");
    r22.node().namespace().ip(&["link", "set", "dev", "core0", "nomaster"])?;
    lab.wait_until("r22 reaches r21 through r23", || {
        let mut routes = r22.show::<Route>()?.into_iter().map(|it| (it.router, it.neighbor));
        Ok(routes.any(|route| route == (Some("r21".to_owned()), Some("r23".to_owned()))))
    })?;
    lab.stream(&mut sender, 100, &mut [&mut viewer])
}
