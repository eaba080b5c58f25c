//! Options, and running the core with the interpreter released.

use std::ops::Range;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use exactscm_core::{
    self as core, Backend, Context, Coupling, Couplings, Distributed, Kind, Method, Monitor,
    Packet, Role,
};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyMapping};

use crate::errors::{refusal, shown};

const MOST_THREADS: usize = 4096;

pyo3::create_exception!(exactscm._core, BranchDone, pyo3::exceptions::PyException);

#[pyclass(frozen, module = "exactscm._core")]
#[derive(Default)]
pub struct Options {
    pub core: core::Options,
    progress: Option<Py<PyAny>>,
    dispatch: Option<Py<PyAny>>,
    branch: Option<(Vec<Packet>, (u64, u64))>,
}

pub fn method_name(method: Method) -> &'static str {
    match method {
        Method::Enumerate => "enumerate",
        Method::Eliminate => "eliminate",
    }
}

type Given<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

fn choice<T: Copy>(
    option: &'static str,
    given: Given,
    choices: &[(&str, T)],
) -> PyResult<Option<T>> {
    let Some(given) = given else { return Ok(None) };
    let word = given.extract::<String>().unwrap_or_default();
    let found = choices.iter().find(|(name, _)| *name == word).map(|&(_, choice)| Some(choice));
    found.ok_or_else(|| {
        let choices = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
        refusal(Kind::BadChoice { shown: shown(given), option, choices })
    })
}

/// One word for every table, or a mapping from tables' names to words.
fn couplings(given: Given) -> PyResult<Couplings> {
    let words = [
        ("monotone", Coupling::Monotone),
        ("independent", Coupling::Independent),
        ("gumbel", Coupling::Gumbel),
    ];
    let Some(mapping) = given.and_then(|given| given.cast::<PyMapping>().ok()) else {
        return Ok(choice("coupling", given, &words)?.map_or(Couplings::Unnamed, Couplings::All));
    };
    let mut named = std::collections::BTreeMap::new();
    for item in mapping.items()? {
        let (name, word): (Bound<PyAny>, Bound<PyAny>) = item.extract()?;
        let rule = "the keys of coupling= are the names of tables";
        let name: String =
            name.extract().map_err(|_| refusal(Kind::BadOption { shown: shown(&name), rule }))?;
        named.extend(choice("coupling", Some(&word), &words)?.map(|coupling| (name, coupling)));
    }
    Ok(Couplings::ByTable(named))
}

fn number<'py, T: FromPyObjectOwned<'py>>(
    given: Given<'_, 'py>,
    rule: &'static str,
    allowed: impl Fn(&T) -> bool,
) -> PyResult<Option<T>> {
    let Some(given) = given else { return Ok(None) };
    let number =
        given.extract().ok().filter(|number| allowed(number) && !given.is_instance_of::<PyBool>());
    number.map(Some).ok_or_else(|| refusal(Kind::BadOption { shown: shown(given), rule }))
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (*, exact=None, method=None, coupling=None, invalid=None, threads=None, memory=None, backend=None, progress=None, dispatch=None, branch=None))]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        exact: Given,
        method: Given,
        coupling: Given,
        invalid: Given,
        threads: Given,
        memory: Given,
        backend: Given,
        progress: Option<Py<PyAny>>,
        dispatch: Option<Py<PyAny>>,
        branch: Option<(Vec<Packet>, (u64, u64))>,
    ) -> PyResult<Self> {
        let exact = exact.map(|given| {
            given.extract().map_err(|_| {
                refusal(Kind::BadOption { shown: shown(given), rule: "exact is True or False" })
            })
        });
        let methods = [Method::Enumerate, Method::Eliminate]
            .map(|method| (method_name(method), Some(method)));
        let backends: Vec<_> =
            Backend::available().map(|backend| (backend.name(), backend)).collect();
        let core = core::Options {
            exact: exact.transpose()?.unwrap_or(false),
            method: choice("method", method, &[("auto", None), methods[0], methods[1]])?.flatten(),
            coupling: couplings(coupling)?,
            undefined_is_nan: choice("invalid", invalid, &[("error", false), ("nan", true)])?
                .unwrap_or(false),
            threads: number(threads, "threads is a whole number from 1 to 4096", |n| {
                (1..=MOST_THREADS).contains(n)
            })?,
            memory: number(memory, "memory is a positive number of bytes", |&bytes: &f64| {
                bytes > 0.0
            })?,
            backend: choice("on this machine, backend", backend, &backends)?.unwrap_or_default(),
        };
        Ok(Self { core, progress, dispatch, branch })
    }
}

/// The exception with which a call back into Python failed, to be raised once the core stops.
#[derive(Default)]
pub struct Failure(Mutex<Option<PyErr>>);

impl Failure {
    pub fn catch<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> core::Result<T> {
        Python::attach(call).map_err(|error| {
            *self.0.lock().expect("nothing panics under this lock") = Some(error);
            Kind::Interrupted.into()
        })
    }
}

impl Options {
    /// Runs `work` with other Python threads free, and stops it at Ctrl-C.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(Context, &Failure) -> core::Result<T> + Send,
    ) -> PyResult<T> {
        let failure = Failure::default();
        let observer = |share: f64| {
            let report = |py: Python| {
                self.progress
                    .as_ref()
                    .map_or(Ok(()), |progress| progress.call1(py, (share,)).map(drop))
            };
            failure.catch(|py| py.check_signals().and_then(|()| report(py))).is_ok()
        };
        let dispatch = |history: &[Packet], branches: Vec<Range<u64>>| {
            let ends: Vec<_> =
                branches.into_iter().map(|branch| (branch.start, branch.end)).collect();
            let dispatch = self.dispatch.as_ref().expect("only a coordinator dispatches");
            failure.catch(|py| dispatch.call1(py, (history, ends))?.extract(py))
        };
        let distributed = match (&self.branch, &self.dispatch) {
            (Some((history, (start, end))), _) => {
                Some(Distributed::new(Role::Worker(*start..*end), history.clone()))
            }
            (_, dispatcher) => dispatcher
                .as_ref()
                .map(|_| Distributed::new(Role::Coordinator(&dispatch), Vec::new())),
        };
        let result = py.detach(|| {
            work(
                Context {
                    options: &self.core,
                    monitor: &Monitor::new(&observer).with_memory(self.core.memory),
                    distributed: distributed.as_ref(),
                },
                &failure,
            )
        });
        let branch = distributed.and_then(Distributed::into_branch);
        match (failure.0.lock().ok().and_then(|mut error| error.take()), branch) {
            (Some(error), _) => Err(error),
            (_, Some(packet)) => Err(BranchDone::new_err((packet,))),
            // A late Ctrl-C is raised here, and not in the middle of a conversion.
            _ => py.check_signals().and_then(|()| result.map_err(refusal)),
        }
    }
}

/// Runs work that cannot poll, such as a file's parser, on a thread of its own. After Ctrl-C that
/// thread is left to finish, so the work must take seconds at most and change nothing.
pub fn until_interrupted<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> core::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Err(mpsc::RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                done => return done.expect("the work does not panic").map_err(refusal),
            }
        }
    })
}
