class Calibrator:
    @classmethod
    def find(cls, folders, fp):
        return None


CALIBRATOR = "calibrator.json"
