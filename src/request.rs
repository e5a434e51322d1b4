//! `fanwire request`.

use std::io;
use std::str::FromStr;

use anyhow::Result;
use fanwire_api::http::{ControllerClient, ControllerError, Kind, RequestStatus};
use serde_json::{Value, json};

use crate::{output, remote, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Whose requests are meant; an admin needs it only where a name is ambiguous
    #[arg(long, global = true, value_name = "NAME")]
    tenant: Option<String>,
    #[command(flatten)]
    remote: remote::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Carry groups from one VPC to others
    Add(Add),
    /// Delete a request
    Delete {
        /// The request, as NAME or TENANT/NAME
        name: Name,
    },
    /// List the requests, and how far each has got
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a request, and whether each gateway on its path has applied it
    Show {
        /// The request, as NAME or TENANT/NAME
        name: Name,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct Add {
    /// A name of your choice, unique within its tenant, as NAME or TENANT/NAME
    name: Name,
    /// The senders' addresses, or `any`
    #[arg(long, value_name = "S,...", value_delimiter = ',', required = true)]
    source: Vec<String>,
    /// Group addresses, ranges or prefixes
    #[arg(long, value_name = "G,...", value_delimiter = ',', required = true)]
    group: Vec<String>,
    /// The senders' VPC
    #[arg(long, value_name = "VPC")]
    from: String,
    /// The listeners' VPCs
    #[arg(long, value_name = "VPC,...", value_delimiter = ',', required = true)]
    to: Vec<String>,
    /// Such as 100mbit, 50kpps or "100mbit burst 1MiB"
    #[arg(long, value_name = "R")]
    rate_limit: Option<String>,
    /// Replace a request that has this name and other contents
    #[arg(long)]
    replace: bool,
}

#[derive(Clone)]
struct Name {
    tenant: Option<String>,
    own: String,
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (tenant, own) = text.split_once('/').map_or((None, text), |it| (Some(it.0), it.1));
        if own.is_empty() || tenant == Some("") {
            return Err("a name cannot be empty; write NAME or TENANT/NAME");
        }
        Ok(Self { tenant: tenant.map(str::to_owned), own: own.to_owned() })
    }
}

impl Name {
    /// The tenant that the name or `--tenant` gives.
    fn tenant<'a>(&'a self, option: Option<&'a str>) -> Result<Option<&'a str>, ControllerError> {
        match (self.tenant.as_deref(), option) {
            (Some(named), Some(option)) if named != option => Err(ControllerError::Setup(format!(
                "the name is for tenant {named:?}, but --tenant gives {option:?}; give only one"
            ))),
            (named, option) => Ok(named.or(option)),
        }
    }
}

pub fn main(args: Args) -> Result<()> {
    let (client, tenant) = (args.remote.client()?, args.tenant.as_deref());
    match args.command {
        Command::Add(request) => add(&client, request, tenant)?,
        Command::Delete { name } => {
            let outcome = client.delete_request(&name.own, name.tenant(tenant)?)?;
            output::line(match outcome.changes.first() {
                Some(change) => format!("Deleted request {}.", change.name),
                None => format!("There is no request named {:?}, so nothing changed.", name.own),
            })?;
        }
        Command::List { json: true } => output::json(&client.requests(tenant)?)?,
        Command::List { json: false } => print_requests(&client.requests(tenant)?)?,
        Command::Show { name, json } => {
            let status = client.request(&name.own, name.tenant(tenant)?)?;
            if json { output::json(&status)? } else { show(status)? }
        }
    }
    Ok(())
}

fn add(client: &ControllerClient, add: Add, tenant: Option<&str>) -> Result<()> {
    let Add { name, source, group, from, to, rate_limit, replace } = add;
    let (tenant, name) = (name.tenant(tenant)?, &name.own);
    let mut request = json!({ "sources": source, "groups": group, "from": from, "to": to });
    for (key, value) in [("tenant", tenant), ("rate-limit", rate_limit.as_deref())] {
        if let Some(value) = value {
            request[key] = value.into();
        }
    }
    let outcome = if replace {
        client.put(Kind::Request, name, &request)?
    } else {
        client.add_request(name, &request).map_err(|error| match error.status() {
            Some(409) => anyhow::Error::from(error).context("to change a request, give --replace"),
            _ => error.into(),
        })?
    };
    Ok(output::line(match outcome.changes.first() {
        Some(change) => {
            let verb = if change.before.is_some() { "Replaced" } else { "Added" };
            format!("{verb} request {} as revision {}.", change.name, outcome.revision)
        }
        None => format!("Request {name} is there already."),
    })?)
}

fn print_requests(requests: &[RequestStatus]) -> io::Result<()> {
    let headers =
        ["TENANT", "NAME", "SOURCES", "GROUPS", "FROM", "TO", "RATE-LIMIT", "STATE", "APPLIED"];
    let row = |RequestStatus { tenant, name, request, state, gateways, .. }: &RequestStatus| {
        let applied = gateways.iter().filter(|gateway| gateway.applied).count();
        let mut row = vec![tenant.clone(), name.clone()];
        row.extend(["sources", "groups", "from", "to", "rate-limit"].map(|it| cell(&request[it])));
        row.extend([state.name().to_owned(), format!("{applied}/{}", gateways.len())]);
        row
    };
    table::print(&headers, requests.iter().map(row))
}

fn cell(value: &Value) -> String {
    match value {
        Value::Array(items) => table::list(items.iter().map(cell)),
        Value::Object(_) => format!("{} burst {}", cell(&value["rate"]), cell(&value["burst"])),
        _ => table::optional(value.as_str()),
    }
}

fn show(status: RequestStatus) -> io::Result<()> {
    print_requests(std::slice::from_ref(&status))?;
    if let Some(reason) = status.reason {
        output::line(format_args!("\nIt is {}: {reason}.", status.state.name()))?;
    }
    if status.gateways.is_empty() {
        return Ok(());
    }
    output::line("")?;
    let rows = status.gateways.into_iter().map(|gateway| {
        let applied = if gateway.applied { "yes" } else { "no" }.to_owned();
        vec![
            gateway.name,
            gateway.revision.to_string(),
            table::optional(gateway.confirmed),
            applied,
        ]
    });
    table::print(&["GATEWAY", "REVISION", "CONFIRMED", "APPLIED"], rows)
}
