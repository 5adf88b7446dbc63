from .modules import ClipDataModule as ClipDataModule
from .modules import FolderDataModule as FolderDataModule
