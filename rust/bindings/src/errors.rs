//! Refusals, from the core's data to Python's exceptions.

use exactscm_core::{Class, Error};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::import_exception;
use pyo3::prelude::*;

use crate::convert::literal_into;

import_exception!(exactscm.errors, ModelError);
import_exception!(exactscm.errors, QueryError);
import_exception!(exactscm.errors, ImpossibleEvidence);
import_exception!(exactscm.errors, NotIdentified);
import_exception!(exactscm.errors, TooLarge);

/// The exception for a refusal, with its fields as attributes.
pub fn refusal(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let new = match error.class() {
        Class::Model => ModelError::new_err,
        Class::Query => QueryError::new_err,
        Class::ImpossibleEvidence => ImpossibleEvidence::new_err,
        Class::NotIdentified => NotIdentified::new_err,
        Class::TooLarge => TooLarge::new_err,
        Class::Interrupted => return PyKeyboardInterrupt::new_err(()),
    };
    let raised = new(error.to_string());
    Python::attach(|py| set_fields(raised.value(py), &error)).err().unwrap_or(raised)
}

fn set_fields(exception: &Bound<PyAny>, error: &Error) -> PyResult<()> {
    exception.setattr("kind", error.kind().name())?;
    exception.setattr("variable", error.variable())?;
    if let Some(value) = error.kind().value() {
        exception.setattr("value", literal_into(exception.py(), &value)?)?;
    }
    if let Some((text, bytes)) = error.source_span() {
        // Python counts characters.
        let place = |byte: usize| text[..byte].chars().count();
        exception.setattr("text", text)?;
        exception.setattr("span", (place(bytes.start), place(bytes.end)))?;
    }
    Ok(())
}

/// An object as a message shows it.
pub fn shown(object: &Bound<PyAny>) -> String {
    object.repr().map_or("this".into(), |text| text.to_string_lossy().chars().take(80).collect())
}
