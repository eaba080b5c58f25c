//! What surrounds a query as it runs: its options, its monitor and its links to other processes.

use crate::distribute::Distributed;
use crate::error::Result;
use crate::job::Machine;
use crate::options::Options;
use crate::runtime::Monitor;
use crate::weight::Weight;

/// What surrounds a query as it runs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The user's options.
    pub options: &'a Options,
    /// Progress and interruption.
    pub monitor: &'a Monitor<'a>,
    /// The link to other processes, if they share the work.
    pub distributed: Option<&'a Distributed<'a>>,
}

impl Context<'_> {
    /// Runs an engine that is expected to take `seconds`, on the threads that `N` allows.
    pub(crate) fn launch<N: Weight, T: Send>(
        &self,
        seconds: f64,
        engine: impl FnOnce(Machine) -> Result<T> + Send,
    ) -> Result<T> {
        let (monitor, backend) = (self.monitor, self.options.backend);
        let threads = if N::IS_SYMBOLIC { Some(1) } else { self.options.threads };
        monitor.run(threads, seconds, |parallel| engine(Machine { monitor, backend, parallel }))
    }

    /// The bytes allowed for tables, given that `wanted` are.
    pub(crate) fn memory(&self, wanted: f64) -> f64 {
        self.options.memory.unwrap_or_else(|| self.monitor.memory(wanted))
    }
}
