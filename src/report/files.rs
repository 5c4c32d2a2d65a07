//! Putting a report on disk, whole or not at all: Jenkins turns half a report into a failed test.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

pub const STDOUT: &str = "-";

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == STDOUT
}

/// `/dev/null`, a pipe and the like are written to, never replaced.
pub fn is_device(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Whether it can be written more than once, each time in place of the last.
pub fn can_be_replaced(path: &Path) -> bool {
    !(is_stdout(path) || is_device(path) || path.starts_with("/dev"))
}

pub fn check(path: &Path) -> io::Result<()> {
    if is_stdout(path) || is_written_in_place(path) {
        return Ok(());
    }
    temporary_file_beside(path).map(drop)
}

pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let written = if is_stdout(path) {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    } else if is_written_in_place(path) {
        fs::write(path, bytes)
    } else {
        let mut file = temporary_file_beside(path)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    // Whoever closed the pipe has read all that they wanted.
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::OpenOptions::new().create(true).append(true).open(path)?.write_all(bytes)
}

/// Renaming over a link, such as `/dev/stdout`, would replace the link.
fn is_written_in_place(path: &Path) -> bool {
    is_device(path) || (path.is_symlink() && path.is_file())
}

fn temporary_file_beside(path: &Path) -> io::Result<NamedTempFile> {
    if path.is_dir() || path.file_name().is_none() || path.to_string_lossy().ends_with('/') {
        return Err(io::Error::other("it is a directory"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Made as any other file is, not private: a CI agent may collect it as another user.
    let create = |path: &Path| fs::OpenOptions::new().write(true).create_new(true).open(path);
    tempfile::Builder::new().prefix(".nomad-gate").make_in(folder, create)
}
