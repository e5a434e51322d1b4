//! `fanwire show`.

mod rows;

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use fanwire_api::{Client, Request, Topic, views};

use self::rows::Row;
use crate::{output, socket, table};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = topic_parser())]
    what: Topic,
    /// Print a JSON list, for scripts
    #[arg(long)]
    json: bool,
    /// The gateway's control socket [default: the only one in /run/fanwire]
    #[arg(long, env = "FANWIRE_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
}

fn topic_parser() -> impl TypedValueParser<Value = Topic> {
    let names = Topic::ALL.iter().map(|topic| PossibleValue::new(topic.name()).help(topic.help()));
    PossibleValuesParser::new(names).try_map(|name| {
        Topic::ALL.iter().copied().find(|topic| topic.name() == name).ok_or("no such topic")
    })
}

pub fn main(args: Args) -> Result<()> {
    let client = Client::new(args.socket.map_or_else(socket::find, Ok)?);
    if args.json {
        // Untyped, so that the fields of a newer gateway reach the script.
        let rows: serde_json::Value = client.call(&Request::Show(args.what))?;
        return Ok(output::json(&rows)?);
    }
    match args.what {
        Topic::Ports => print::<views::Port>(&client),
        Topic::Neighbors => print::<views::Neighbor>(&client),
        Topic::Database => print::<views::Lsp>(&client),
        Topic::Birt => print::<views::Route>(&client),
        Topic::Bift => print::<views::BiftEntry>(&client),
        Topic::Groups => print::<views::Group>(&client),
        Topic::Membership => print::<views::Membership>(&client),
        Topic::Sources => print::<views::Source>(&client),
        Topic::Flows => print::<views::Flow>(&client),
        Topic::Drops => print::<views::Drop>(&client),
        Topic::Workers => print::<views::Worker>(&client),
        Topic::Buffers => print::<views::Pool>(&client),
        Topic::Alarms => print::<views::Alarm>(&client),
    }
}

fn print<R: Row>(client: &Client) -> Result<()> {
    Ok(table::print(R::HEADERS, client.show::<R>()?.into_iter().map(R::cells))?)
}
