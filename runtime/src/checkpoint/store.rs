//! Where a job's checkpoint is kept. Each replaces the one before, so there is never an older one to
//! fall back on, whose results would be committed twice.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use catchment_collect::CheckpointError;
use catchment_collect::engine::sync::Mutex;
use fs4::{FileExt, TryLockError};

use super::{Checkpoint, format};

const CURRENT: &str = "checkpoint";
const UNFINISHED: &str = "checkpoint.new";
const LOCK: &str = "lock";

/// A place that nobody may be using yet.
#[derive(Clone, Debug)]
pub(super) enum Place {
    Directory(PathBuf),
    Memory(Arc<Mutex<Memory>>),
}

#[derive(Default)]
pub(super) struct Memory {
    bytes: Option<Vec<u8>>,
    is_locked: bool,
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Memory").field("size", &self.bytes.as_ref().map(Vec::len)).finish()
    }
}

/// A place that one job has to itself, until this is dropped or its process dies.
pub(crate) struct Store {
    place: Place,
    lock: Option<File>,
}

impl Store {
    pub(super) fn open(place: &Place) -> Result<Self, CheckpointError> {
        match place {
            Place::Memory(memory) if std::mem::replace(&mut memory.lock().is_locked, true) => {
                Err(CheckpointError::Locked(None))
            }
            Place::Memory(_) => Ok(Self { place: place.clone(), lock: None }),
            Place::Directory(given) => {
                // The process may change its working directory.
                let directory = std::path::absolute(given).map_err(failed(given))?;
                let lock = lock(&directory).map_err(|error| match error {
                    TryLockError::WouldBlock => CheckpointError::Locked(Some(given.clone())),
                    TryLockError::Error(error) => failed(given)(error),
                })?;
                Ok(Self { place: Place::Directory(directory), lock: Some(lock) })
            }
        }
    }

    pub(crate) fn load(&self) -> Result<Option<Checkpoint>, CheckpointError> {
        match &self.place {
            Place::Memory(memory) => {
                let read = |bytes: &Vec<u8>| format::read(bytes, Path::new("in memory"));
                memory.lock().bytes.as_ref().map(read).transpose()
            }
            Place::Directory(directory) => {
                let path = directory.join(CURRENT);
                match fs::read(&path) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                    bytes => format::read(&bytes.map_err(failed(&path))?, &path).map(Some),
                }
            }
        }
    }

    /// Replaces the checkpoint, whole or not at all, and gives its size.
    pub(crate) fn save(&self, checkpoint: &Checkpoint) -> Result<u64, CheckpointError> {
        match &self.place {
            Place::Memory(memory) => {
                let mut bytes = Vec::new();
                let size = format::write(checkpoint, &mut bytes).map_err(failed("memory"))?;
                memory.lock().bytes = Some(bytes);
                Ok(size)
            }
            Place::Directory(directory) => {
                let unfinished = directory.join(UNFINISHED);
                replace(checkpoint, &unfinished, directory).map_err(|error| {
                    // On a full disk it would keep the room that is needed to mend that.
                    let _may_be_gone = fs::remove_file(&unfinished);
                    failed(directory)(error)
                })
            }
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Place::Memory(memory) = &self.place {
            memory.lock().is_locked = false;
        }
        // Closing would not do while a child process that is being started has a copy of the file.
        let _unlocked = self.lock.as_ref().map(FileExt::unlock);
    }
}

fn lock(directory: &Path) -> Result<File, TryLockError> {
    let create = || {
        let missing: Vec<_> = directory.ancestors().take_while(|path| !path.exists()).collect();
        fs::create_dir_all(directory)?;
        missing.iter().filter_map(|path| path.parent()).try_for_each(sync_directory)?;
        File::options().create(true).append(true).open(directory.join(LOCK))
    };
    let file = create().map_err(TryLockError::Error)?;
    FileExt::try_lock(&file)?;
    Ok(file)
}

fn replace(checkpoint: &Checkpoint, unfinished: &Path, directory: &Path) -> io::Result<u64> {
    let file = File::create(unfinished)?;
    let size = format::write(checkpoint, BufWriter::new(&file))?;
    file.sync_all()?;
    fs::rename(unfinished, directory.join(CURRENT))?;
    sync_directory(directory)?;
    Ok(size)
}

/// Makes the names in a directory last. Only Unix lets one be opened for that.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}

fn failed(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> CheckpointError {
    move |error| CheckpointError::Io { path: path.as_ref().to_owned(), error }
}
