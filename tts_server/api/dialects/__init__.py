"""Our own API and other vendors'. Each translates onto `Service.speak`; `base.py` says what one consists of."""
