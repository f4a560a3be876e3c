//! The partitions in a checkpoint. Their silences are not in it, and start afresh.

use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::Hash;

use super::{Partition, PerPartition};
use crate::BoxError;
use crate::plumbing::Malformed;
use crate::time::WatermarkGenerator;
use crate::time::watermarks::{RuleLoader, RuleSaver};

const NOT_PERSISTED: &str = "call `persist` after `per_partition`";

/// How keys become bytes and back, so that only `persist` asks serde of them.
#[derive(Clone)]
pub(super) struct KeyCodec<K> {
    encode: fn(&K, &mut Vec<u8>) -> Result<(), BoxError>,
    decode: fn(&[u8]) -> Result<K, BoxError>,
}

#[cfg(feature = "checkpoints")]
impl<G, F, K> crate::time::Watermarks<PerPartition<G, F, K>>
where
    K: serde::Serialize + serde::de::DeserializeOwned,
{
    /// Puts each partition's watermark in checkpoints. A job with checkpoints is refused without it.
    pub fn persist(mut self) -> Self {
        use crate::plumbing::encoding::{Decoder, encode};

        let decode = |bytes: &[u8]| Decoder::new(bytes).decode();
        self.generator.codec = Some(KeyCodec { encode, decode });
        self
    }
}

impl<G, F, K: Hash + Eq> PerPartition<G, F, K> {
    pub(super) fn save_partitions<T>(&self, to: &mut RuleSaver<'_>) -> Result<(), BoxError>
    where
        G: WatermarkGenerator<T>,
    {
        let codec = self.codec.as_ref().ok_or(NOT_PERSISTED)?;
        to.number(self.all.watermark);
        to.number(self.all.highest_idle);
        to.flag(self.all.is_waiting);

        let mut keys = Vec::from_iter(&self.indices);
        keys.sort_unstable_by_key(|&(_, index)| index);
        to.count(keys.len() as u64);
        let mut bytes = Vec::new();
        for (key, &index) in keys {
            bytes.clear();
            (codec.encode)(key, &mut bytes)?;
            to.value(&bytes)?;
            to.number(self.all.active[index].watermark);
            self.all.active[index].generator.save(to)?;
        }
        Ok(())
    }

    pub(super) fn restore_partitions<T>(
        &mut self,
        from: &mut RuleLoader<'_>,
    ) -> Result<(), BoxError>
    where
        G: WatermarkGenerator<T> + Clone,
    {
        let codec = self.codec.as_ref().ok_or(NOT_PERSISTED)?;
        let all = &mut self.all;
        all.watermark = from.number()?;
        all.highest_idle = from.number()?;
        all.is_waiting = from.flag()?;

        for _ in 0..from.count()? {
            let (key, index) = ((codec.decode)(&from.value()?)?, all.active.len());
            Malformed::unless(self.indices.insert(key, index).is_none())?;
            let (watermark, mut generator) = (from.number()?, all.fresh.clone());
            generator.restore(from)?;
            all.active.push(Partition { generator, watermark, heard_at: all.uptime });
            all.by_watermark.push(Reverse((watermark, index)));
        }
        // The program may expect fewer than it did.
        all.is_waiting &= all.active.len() < all.expected;
        all.update();
        Ok(())
    }
}
