//! Dicts as JSON, without the encoder that `json.dumps` sets up for each.

use std::io::Write;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// Deeper than the engine reads, so that its own limit is the one that users meet.
const MOST_LEVELS: usize = 256;

/// A line for each of `objects`. `plain` turns a value of any other type into one that JSON has.
#[pyfunction]
pub fn json_lines(objects: Vec<Bound<'_, PyAny>>, plain: Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let mut writer = Writer { json: Vec::new(), plain };
    for object in &objects {
        writer.value(object, 0)?;
        writer.json.push(b'\n');
    }
    Ok(writer.json)
}

struct Writer<'py> {
    json: Vec<u8>,
    plain: Bound<'py, PyAny>,
}

impl<'py> Writer<'py> {
    fn value(&mut self, value: &Bound<'py, PyAny>, level: usize) -> PyResult<()> {
        if level > MOST_LEVELS {
            return Err(PyValueError::new_err("a manifest is nested too deeply, or holds itself"));
        }
        if let Ok(text) = value.cast::<PyString>() {
            self.text(text)
        } else if let Ok(dict) = value.cast::<PyDict>() {
            self.joined(*b"{}", dict.iter(), |it, (key, value)| {
                it.key(&key)?;
                it.value(&value, level + 1)
            })
        } else if let Ok(list) = value.cast::<PyList>() {
            self.joined(*b"[]", list.iter(), |it, item| it.value(&item, level + 1))
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            self.joined(*b"[]", tuple.iter(), |it, item| it.value(&item, level + 1))
        } else if let Some(word) = word(value)? {
            Ok(self.json.write_all(word.as_bytes())?)
        } else {
            self.value(&self.plain.call1((value,))?, level + 1)
        }
    }

    fn key(&mut self, key: &Bound<'py, PyAny>) -> PyResult<()> {
        match key.cast::<PyString>() {
            Ok(text) => self.text(text)?,
            Err(_) => self.text(&word(key)?.map_or_else(|| key.str(), |word| Ok(PyString::new(key.py(), &word)))?)?,
        }
        self.json.push(b':');
        Ok(())
    }

    fn text(&mut self, text: &Bound<'_, PyString>) -> PyResult<()> {
        Ok(serde_json::to_writer(&mut self.json, text.to_str()?).map_err(std::io::Error::from)?)
    }

    fn joined<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> PyResult<()>,
    ) -> PyResult<()> {
        self.json.push(open);
        for (index, item) in items.into_iter().enumerate() {
            self.json.extend((index > 0).then_some(b','));
            write(self, item)?;
        }
        self.json.push(close);
        Ok(())
    }
}

/// Null, a flag or a number, as JSON writes it. What is no finite number goes as text, for the engine to refuse.
fn word(value: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    Ok(if value.is_none() {
        Some("null".to_owned())
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Some(flag.is_true().to_string())
    } else if value.is_instance_of::<PyInt>() {
        Some(value.extract::<i64>().map_or_else(|_| value.to_string(), |number| number.to_string()))
    } else if let Ok(number) = value.cast::<PyFloat>().map(|it| it.value()) {
        Some(if number.is_finite() { format!("{number:?}") } else { format!("\"{number}\"") })
    } else {
        None
    })
}
