"""geoNN (Lourentzou, Morales and Zhai 2017). Only `training` and `updates` import PyTorch."""
