//! `fanwire show topology`: the fabric as a table of links, or as a graph.

use std::net::Ipv4Addr;

use anyhow::Result;
use clap::error::ErrorKind;
use fanwire_api::views::{Link, Router};
use fanwire_api::{Request, Topic};

use super::{dot, rows};
use crate::output;
use crate::table::{self, list, optional};

#[derive(clap::Args)]
#[group(id = "topology")]
pub struct Args {
    /// With topology: print a graph for Graphviz
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// With topology: mark this group's tree
    #[arg(long, value_name = "ADDRESS", value_parser = crate::group::parse)]
    group: Option<Ipv4Addr>,
    /// With --group: only the tree of this sender
    #[arg(long, value_name = "ADDRESS", requires = "group")]
    source: Option<Ipv4Addr>,
}

impl Args {
    pub fn request(&self, topic: Topic) -> Result<Request, clap::Error> {
        if topic != Topic::Topology && (self.dot || self.group.is_some()) {
            let error = "--dot and --group are for `show topology`\n";
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, error));
        }
        Ok(self
            .group
            .map_or(Request::Show(topic), |group| Request::Tree { group, source: self.source }))
    }

    pub fn print(&self, routers: &[Router]) -> Result<()> {
        if self.dot {
            return Ok(output::line(dot::render(routers, self.group))?);
        }
        let headers = ["ROUTER", "BFR-ID", "REACHABLE", "NEIGHBORS", "SAYS", "SENDS-TO"];
        let shown = headers.len() - if self.group.is_some() { 0 } else { 2 };
        let rows = routers.iter().map(|router| cells(router).into_iter().take(shown).collect());
        Ok(table::print(&headers[..shown], rows)?)
    }
}

fn cells(router: &Router) -> [String; 6] {
    let neighbor = |Link { neighbor, metric, up, .. }: &Link| match up {
        true => format!("{neighbor}({metric})"),
        false => format!("{neighbor}(down)"),
    };
    [
        rows::router(router.router.clone(), router.own),
        optional(router.bfr_id),
        rows::yes_or_no(router.reachable).to_owned(),
        list(router.links.iter().map(neighbor)),
        list(router.membership.iter().map(rows::word)),
        list(router.links.iter().filter(|link| link.on_tree).map(|link| &link.neighbor)),
    ]
}
