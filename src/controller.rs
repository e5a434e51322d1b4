//! `fanwire controller`.

use std::error::Error;
use std::path::PathBuf;

use fanwire_api::http::ControllerError;
use fanwire_controller::StartError;

#[derive(clap::Args)]
pub struct Args {
    /// The controller's YAML file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn main(args: Args) -> anyhow::Result<()> {
    let config = fanwire_config::load_controller(&args.config)?;
    tracing_subscriber::fmt().with_target(false).with_writer(std::io::stderr).init();
    Ok(fanwire_controller::run(&config)?)
}

/// Whether a controller, or a call to one, failed because of an argument or a file.
pub fn is_bad_input(error: &(dyn Error + 'static)) -> bool {
    matches!(error.downcast_ref(), Some(StartError::BadFile(_)))
        || error.downcast_ref().is_some_and(ControllerError::is_bad_input)
}
