//! What surrounds one run of the command: how it decides, the progress bar, and Ctrl-C.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::flag;

use crate::error::{Error, Result};
use crate::report::printable;
use crate::runtime::{Monitor, Runtime};

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[cfg(unix)]
const STOP_SIGNALS: [i32; 3] = {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    [SIGINT, SIGTERM, SIGHUP]
};
#[cfg(not(unix))]
const STOP_SIGNALS: [i32; 1] = [signal_hook::consts::SIGINT];

pub struct Session {
    pub runtime: Runtime,
    watcher: Arc<Watcher>,
}

impl Session {
    pub fn new(runtime: Runtime) -> Self {
        let bar = io::stderr().is_terminal().then(ProgressBar::no_length);
        let watcher = Arc::new(Watcher { started: Instant::now(), bar, stop: Arc::default() });
        Self { runtime: Runtime { monitor: Some(watcher.clone()), ..runtime }, watcher }
    }

    /// Runs `print` with the bar out of its way.
    pub fn aside(&self, print: impl FnOnce()) {
        match &self.watcher.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Takes the bar off the terminal for good.
    pub fn clear_progress(&self) {
        if let Some(bar) = &self.watcher.bar {
            bar.finish_and_clear();
        }
    }

    /// Runs `write`, which has temporary files to remove. Meanwhile a first Ctrl-C stops it through the monitor,
    /// and does not end the process at once as it otherwise would.
    pub fn tidily(&self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let stop = &self.watcher.stop;
        let catch = |signal| {
            flag::register_conditional_default(signal, stop.clone())?;
            flag::register(signal, stop.clone()).map(drop)
        };
        STOP_SIGNALS.into_iter().try_for_each(catch).map_err(|cause| Error::io("signals", &cause))?;
        // Once this is caught, a write past the limit on file size fails as it does on a full disk.
        #[cfg(unix)]
        flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).map_err(|cause| Error::io("signals", &cause))?;
        let written = write();
        stop.store(true, Relaxed);
        written
    }
}

/// Says something on stderr. If that is closed there is nobody to tell, and the exit status still holds.
pub fn complain(level: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    let _ = writeln!(io::stderr(), "{level}: {}", lines.join("\n  "));
}

struct Watcher {
    started: Instant,
    bar: Option<ProgressBar>,
    /// Once this is set, the next signal ends the process.
    stop: Arc<AtomicBool>,
}

impl Monitor for Watcher {
    fn progress(&self, stage: &str, done: u64, total: u64) -> bool {
        if let Some(bar) = self.bar.as_ref().filter(|_| self.started.elapsed() > PATIENCE) {
            if bar.message() != stage || bar.length() != Some(total) {
                bar.set_style(style(total));
                bar.set_length(total);
                bar.set_message(stage.to_owned());
            }
            bar.set_position(done);
        }
        !self.stop.load(Relaxed)
    }
}

fn style(total: u64) -> ProgressStyle {
    let template = if total == 0 { "{spinner} {msg} {elapsed}" } else { "{msg} {bar:40} {percent}% {elapsed}" };
    ProgressStyle::with_template(template).expect("the templates are well formed")
}
