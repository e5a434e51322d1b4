//! `fanwire plan`.

use std::io;
use std::path::PathBuf;

use fanwire_config::{Network, Request};
use fanwire_plan::{Hop, Path, Plan};
use serde_json::{Value, json};

use crate::{output, table};

#[derive(clap::Args)]
pub struct Args {
    /// A network file
    file: PathBuf,
    /// Print the paths, and each gateway's entries with their ranges expanded, as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> anyhow::Result<()> {
    let network = fanwire_config::load_network(&args.file)?;
    let plan = fanwire_plan::plan(&network);
    plan.check_limits().map_err(|problem| problem.in_file(&args.file))?;
    if args.json {
        output::json(&as_json(&network, &plan))?;
    } else if plan.requests.is_empty() {
        output::line("The network has no requests, so multicast stays within each VPC.")?;
    } else {
        print(&network, &plan)?;
    }
    Ok(())
}

fn print(network: &Network, plan: &Plan) -> io::Result<()> {
    for (number, (id, planned)) in plan.requests.iter().enumerate() {
        if number > 0 {
            output::line("")?;
        }
        let request = &network.requests[planned.index];
        let limit = request.rate_limit.map(|rate| format!(", at most {rate}")).unwrap_or_default();
        let (from, to) = (&request.from, request.to.join(", "));
        output::line(format_args!("{id}: from {from} to {to}{limit}"))?;
        let headers = ["TARGET", "GATEWAY", "TABLE", "VNI", "SOURCE", "GROUP", "OUT", "NEXT HOP"];
        table::print(&headers, planned.paths.iter().flat_map(|path| rows(request, path)))?;
    }
    Ok(())
}

fn rows(request: &Request, path: &Path) -> [Vec<String>; 4] {
    let sources =
        if request.sources.is_empty() { "any".to_owned() } else { table::list(&request.sources) };
    let target = &path.target;
    let mut label = target.name.clone();
    path.hops().map(|Hop { gateway, table, out }| {
        let next_hop = match out {
            Some((_, next)) if next == gateway => "itself".to_owned(),
            Some((_, next)) => format!("{} ({})", next.name, next.address),
            None => format!("members of {} (VNI {})", target.name, target.vni),
        };
        vec![
            std::mem::take(&mut label),
            gateway.name.clone(),
            table.name().to_owned(),
            path.vni.to_string(),
            sources.clone(),
            table::list(&request.groups),
            table::optional(out.map(|(interface, _)| interface)),
            next_hop,
        ]
    })
}

fn as_json(network: &Network, plan: &Plan) -> Value {
    let hop = |Hop { gateway, table, out }| {
        let (out, next_hop) = out.map(|(interface, next)| (interface, &next.name)).unzip();
        json!({"gateway": gateway.name, "table": table, "out": out, "next_hop": next_hop})
    };
    let requests = plan.requests.iter().map(|(id, planned)| {
        let paths = planned.paths.iter();
        let paths = paths.map(|it| json!({"target": it.target.name, "hops": it.hops().map(hop)}));
        let from = &network.requests[planned.index].from;
        json!({"request": id, "from": from, "paths": Vec::from_iter(paths)})
    });
    let gateways = plan.gateways.iter().map(|(name, state)| {
        json!({
            "name": name,
            "address": state.address,
            "role": state.role,
            "region": state.region,
            "entries": state.entries(),
        })
    });
    json!({"requests": Vec::from_iter(requests), "gateways": Vec::from_iter(gateways)})
}
