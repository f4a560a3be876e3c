//! What must not compile. Each case follows a twin that does, and differs from it in one place.
//!
//! A sink crosses threads only if its elements are `Send`, because any clone may drop them.
//! ```
//! fn send<T: Send>() {}
//! send::<catchment_core::CollectingSink<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<catchment_core::CollectingSink<std::sync::MutexGuard<'static, u8>>>();
//! ```
//!
//! They must be `Sync` too, because every clone can read them.
//! ```
//! fn send<T: Send>() {}
//! send::<catchment_core::CollectingSink<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<catchment_core::CollectingSink<std::cell::Cell<u8>>>();
//! ```
//!
//! A shared sink moves elements between threads.
//! ```
//! fn sync<T: Sync>() {}
//! sync::<catchment_core::CollectingSink<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn sync<T: Sync>() {}
//! sync::<catchment_core::CollectingSink<std::sync::MutexGuard<'static, u8>>>();
//! ```
//!
//! A writer's elements are dropped on other threads.
//! ```
//! fn send<T: Send>() {}
//! send::<catchment_core::SinkWriter<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<catchment_core::SinkWriter<std::sync::MutexGuard<'static, u8>>>();
//! ```
//!
//! So may a refiller drop them.
//! ```
//! fn send<T: Send>() {}
//! send::<catchment_core::SinkRefiller<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<catchment_core::SinkRefiller<std::sync::MutexGuard<'static, u8>>>();
//! ```
//!
//! A cursor reads elements that other threads read too.
//! ```
//! fn send<T: Send>() {}
//! send::<catchment_core::SinkCursor<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<catchment_core::SinkCursor<std::cell::Cell<u8>>>();
//! ```
//!
//! Two snapshots on two threads show the same elements.
//! ```
//! fn send<T: Send>() {}
//! send::<catchment_core::Snapshot<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<catchment_core::Snapshot<std::cell::Cell<u8>>>();
//! ```
//!
//! A shared snapshot can be cloned, and the clone may be the last.
//! ```
//! fn sync<T: Sync>() {}
//! sync::<catchment_core::Snapshot<u8>>();
//! ```
//! ```compile_fail,E0277
//! fn sync<T: Sync>() {}
//! sync::<catchment_core::Snapshot<std::sync::MutexGuard<'static, u8>>>();
//! ```
//!
//! A sink is invariant, or a clone could add short-lived elements. A snapshot is covariant.
//! ```
//! use catchment_core::Snapshot as Subject;
//! fn shorten<'a>(subject: Subject<&'static str>) -> Subject<&'a str> { subject }
//! ```
//! ```compile_fail
//! use catchment_core::CollectingSink as Subject;
//! fn shorten<'a>(subject: Subject<&'static str>) -> Subject<&'a str> { subject }
//! ```
//!
//! So is a writer invariant.
//! ```
//! use catchment_core::Snapshot as Subject;
//! fn shorten<'a>(subject: Subject<&'static str>) -> Subject<&'a str> { subject }
//! ```
//! ```compile_fail
//! use catchment_core::SinkWriter as Subject;
//! fn shorten<'a>(subject: Subject<&'static str>) -> Subject<&'a str> { subject }
//! ```
//!
//! What elements borrow must outlive whatever may drop them: the sink,
//! ```
//! struct Reads<'a>(&'a String);
//! impl Drop for Reads<'_> { fn drop(&mut self) { assert!(self.0.is_empty()) } }
//! let (text, owner);
//! text = String::new();
//! owner = catchment_core::CollectingSink::from_iter([Reads(&text)]);
//! ```
//! ```compile_fail,E0597
//! struct Reads<'a>(&'a String);
//! impl Drop for Reads<'_> { fn drop(&mut self) { assert!(self.0.is_empty()) } }
//! let (owner, text);
//! text = String::new();
//! owner = catchment_core::CollectingSink::from_iter([Reads(&text)]);
//! ```
//!
//! a snapshot,
//! ```
//! struct Reads<'a>(&'a String);
//! impl Drop for Reads<'_> { fn drop(&mut self) { assert!(self.0.is_empty()) } }
//! let (text, owner);
//! text = String::new();
//! owner = catchment_core::CollectingSink::from_iter([Reads(&text)]).take();
//! ```
//! ```compile_fail,E0597
//! struct Reads<'a>(&'a String);
//! impl Drop for Reads<'_> { fn drop(&mut self) { assert!(self.0.is_empty()) } }
//! let (owner, text);
//! text = String::new();
//! owner = catchment_core::CollectingSink::from_iter([Reads(&text)]).take();
//! ```
//!
//! or a writer.
//! ```
//! struct Reads<'a>(&'a String);
//! impl Drop for Reads<'_> { fn drop(&mut self) { assert!(self.0.is_empty()) } }
//! let (text, mut owner);
//! text = String::new();
//! owner = catchment_core::CollectingSink::new().writer();
//! owner.push(Reads(&text));
//! ```
//! ```compile_fail,E0597
//! struct Reads<'a>(&'a String);
//! impl Drop for Reads<'_> { fn drop(&mut self) { assert!(self.0.is_empty()) } }
//! let (mut owner, text);
//! text = String::new();
//! owner = catchment_core::CollectingSink::new().writer();
//! owner.push(Reads(&text));
//! ```
